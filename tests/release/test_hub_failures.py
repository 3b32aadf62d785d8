"""A failed request to the Hub is retried or reported. It never counts as an absent file."""

import shutil

import pytest
from hf_xet import XetAuthenticationError, XetObjectNotFoundError
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError, OfflineModeIsEnabled
from huggingface_hub.utils import httpx

from builders.errors import InputError
from builders.release.tools.retry import RETRY_DELAYS_SECONDS, call_with_retries
from parczech4speech import ParCzech4Speech
from tests.corpora import read_directory_contents, read_release_index
from tests.release.mock_hub import REPOSITORY

pytestmark = pytest.mark.slow


def create_fault(path_part, response, count=None):
    """Fail the first `count` requests whose path contains `path_part`; by default all."""
    matched_paths = []

    def get_response(method, path):
        if path_part not in path:
            return None
        matched_paths.append(path)
        return response if count is None or len(matched_paths) <= count else None

    return get_response


@pytest.fixture
def built(parliament):
    parliament.add(1)
    parliament.add(2)
    parliament.build()
    return parliament


@pytest.fixture
def pushed(hub, built):
    """The Hub has the release, with a licence and a paragraph that the local card lacks."""
    hub.push(built.out, "--license", "cc0-1.0")
    hub.commit(hub.files | {"README.md": hub.files["README.md"] + b"\nWritten on the Hub.\n"})
    return built


@pytest.mark.parametrize("name", ["README.md", "release.json"])
def test_a_push_changes_nothing_while_a_remote_file_is_unreadable(hub, pushed, name):
    pushed.build(min_words=7)
    head, hub.fault = hub.head, create_fault(name, 503)
    assert "The push stopped at HTTP 503" in hub.push(pushed.out, status=2)
    assert hub.head == head


def test_remote_card_is_preserved_during_an_outage(hub, pushed):
    # More failures than the client's built-in retries.
    hub.fault = create_fault("README.md", 503, count=10)
    assert "The Hub request failed with HTTP 503" in hub.push(pushed.out)
    assert b"license: cc0-1.0" in hub.files["README.md"]
    assert b"Written on the Hub." in hub.files["README.md"]


def test_removal_check_applies_during_an_outage(hub, pushed):
    pushed.build(limit=1, allow_removal=True)
    head, hub.fault = hub.head, create_fault("release.json", 503, count=10)
    assert "1 recording that this would drop" in hub.push(pushed.out, status=2)
    assert hub.head == head


def test_a_rejected_token_is_not_an_absent_repository(hub, pushed):
    hub.fault = create_fault(f"/api/datasets/{REPOSITORY}", 401)
    assert "log in" in hub.push(pushed.out, "--dry-run", status=2)


@pytest.mark.parametrize("options", [(), ("--dry-run",)])
def test_an_invalid_card_stops_a_push_before_any_upload(hub, built, options):
    hub.card_error = "task_categories must be an array"
    output = hub.push(built.out, *options, status=2)
    assert "README.md" in output and hub.card_error in output
    assert not hub.commits and not hub.uploads


def test_an_html_error_page_from_card_validation_is_retried(hub, built):
    # Before the upload, then in the last commit.
    responses = iter(["html", None, "html"])
    hub.fault = lambda method, path: "validate-yaml" in path and next(responses, None)
    assert hub.push(built.out).count("retrying in") == 2
    assert "README.md" in hub.files


def test_a_403_from_the_real_xet_client_stops_a_push_without_retries(hub, built):
    hub.environment["HF_HUB_DISABLE_XET"] = "0"
    hub.fault = create_fault("xet-write-token", 403)
    output = hub.push(built.out, status=2)
    assert "HTTP 403; log in" in output and "retrying in" not in output


def create_http_error(status, headers):
    response = httpx.Response(status, headers=headers, request=httpx.Request("GET", "http://hub"))
    return HfHubHTTPError("failed", response=response)


@pytest.fixture
def waits(monkeypatch):
    recorded_delays = []
    monkeypatch.setattr("time.sleep", recorded_delays.append)
    return recorded_delays


@pytest.mark.parametrize(
    ("error", "message", "expected_delays"),
    [
        (
            create_http_error(429, {"RateLimit": '"api";r=0;t=217'}),
            "HTTP 429",
            [217] * len(RETRY_DELAYS_SECONDS),
        ),
        (
            create_http_error(503, {"RateLimit": '"api";r=9;t=217'}),
            "HTTP 503",
            RETRY_DELAYS_SECONDS,
        ),
        (
            ConnectionError("Network error: error sending request"),
            "no connection",
            RETRY_DELAYS_SECONDS,
        ),
        (
            ConnectionError("HTTP status server error (503 Service Unavailable)"),
            "HTTP 503",
            RETRY_DELAYS_SECONDS,
        ),
        (ConnectionError("HTTP status client error (413 Content Too Large)"), "HTTP 413", []),
        (TimeoutError("operation timed out"), "a timeout", RETRY_DELAYS_SECONDS),
        (XetAuthenticationError("token expired"), r"token expired\); log in", []),
        (XetObjectNotFoundError("no such xorb"), "no such xorb", []),
        (RuntimeError("Internal error: Invalid response"), "Invalid response", []),
        (ValueError("LFS batch API returned errors"), "LFS batch API", []),
        (LocalEntryNotFoundError("no X-Repo-Commit header"), "X-Repo-Commit", []),
        (OfflineModeIsEnabled(), "HF_HUB_OFFLINE", []),
    ],
)
def test_only_transient_failures_are_retried(waits, error, message, expected_delays):
    def raise_error():
        raise error

    with pytest.raises(InputError, match=message):
        call_with_retries(raise_error)
    assert waits == list(expected_delays)


def assert_outage_is_reported(hub, program):
    output = hub.run_program(f"from parczech4speech import *\n{program}", status=1)
    last_line = output.splitlines()[-1]
    assert "InputError" in last_line and "a request to the Hub failed" in last_line, output


@pytest.mark.parametrize(
    ("path_part", "call"),
    [
        ("/api/datasets/", "summary()"),
        ("release.json", "summary()"),
        ("tables/segmented", "summary()"),
        ("tables/recordings", "recordings()"),
        ("data/segmented", "clips(loader.metadata()['id'][:1])"),
        ("data/segmented", "load()"),
        (".parquet", "load()"),
    ],
)
def test_a_loader_reports_an_outage(hub, built, path_part, call):
    hub.commit(
        {name.as_posix(): content for name, content in read_directory_contents(built.out).items()}
    )
    hub.fault = create_fault(path_part, 503)
    assert_outage_is_reported(hub, f"loader = ParCzech4Speech({REPOSITORY!r}); loader.{call}")


@pytest.mark.parametrize("path_part", ["release.json", "/tree/", "dev-0000.tar"])
def test_previous_splits_are_not_read_during_an_outage(hub, path_part):
    hub.commit({"data/dev-0000.tar": b""})
    hub.fault = create_fault(path_part, 503)
    program = (
        "from builders.parczech.corpus import CZECH\n"
        "from builders.pipeline.splits import load_previous_splits\n"
        f"load_previous_splits({REPOSITORY!r}, None, CZECH)"
    )
    assert_outage_is_reported(hub, program)


def test_a_missing_shard_is_an_error(built, tmp_path):
    # `datasets` skips a missing file whose path has a glob character.
    release = shutil.copytree(built.out, tmp_path / "copy [1]")
    (release / read_release_index(release).configs["segmented"].shards["train"][0]).unlink()
    with pytest.raises(InputError, match="missing shards: data/segmented/train/"):
        ParCzech4Speech(release).load()
