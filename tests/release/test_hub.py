"""Tests the real Hub client against a local mock, in subprocesses that read HF_ENDPOINT."""

import io
import re

import pyarrow.parquet as pq
import pytest

import parczech4speech
from tests.corpora import read_config_rows, read_release_index
from tests.release.mock_hub import REPOSITORY, TOKEN
from tests.scripted import ScriptedScorer, generate_sentences, write_recording

pytestmark = pytest.mark.slow


def assert_every_commit_has_its_shards(hub):
    for files in hub.commits.values():
        assert (
            set(re.findall(r"data/\S+\.parquet", files.get("README.md", b"").decode()))
            <= files.keys()
        )


@pytest.mark.parametrize(
    ("demo", "config"), [("czech_demo", "segmented-all"), ("books_demo", "asr")]
)
def test_a_killed_push_resumes_and_loads_the_same_rows(hub, request, demo, config):
    release = request.getfixturevalue(demo)
    hub.fault = lambda method, path: (
        method == "PUT" and len(hub.uploads) >= 2 and (push.kill() or "drop")
    )
    push = hub.start("-m", read_release_index(release).corpus, "push", release, REPOSITORY)
    push.communicate()
    assert "README.md" not in hub.files
    hub.fault = lambda method, path: None
    hub.push(release)
    assert (
        hub.private and len(set(hub.uploads)) == len(hub.uploads) and "voices.npz" not in hub.files
    )
    loaded = hub.evaluate(
        f"[row_id for split in datasets.load_dataset(R, {config!r}).values() for row_id in split['id']]"
    )
    assert sorted(loaded) == sorted(row["id"] for row in read_config_rows(release, config))
    assert_every_commit_has_its_shards(hub)


def test_transient_failures_are_retried(hub, library):
    library.add("a/1.wav")
    library.build()
    faults = {"commit": iter([429, "drop", None, 503]), "create": iter([500]), "batch": iter([429])}
    hub.fault = lambda method, path: next(
        (
            next(responses, None)
            for path_part, responses in faults.items()
            if f"/{path_part}" in path
        ),
        None,
    )
    assert "HTTP 429" in hub.push(library.out)
    assert read_release_index(library.out).files.keys() < hub.files.keys()
    hub.fault = lambda method, path: 403
    assert "log in" in hub.push(library.out, status=2)


def test_update_is_incremental_and_preserves_user_content(hub, library, tmp_path):
    library.add("a/1.wav")
    library.build()
    hub.push(library.out, "--tag", "v1")
    card = (
        hub.files["README.md"]
        .decode()
        .replace("configs:\n", "configs:\n- config_name: extra\n  data_files: extra.csv\n")
    )
    hub.commit(
        hub.files
        | {
            "README.md": (card + "\nThanks to Eva.\n").encode(),
            "extra.csv": b"a\n1\n",
            "data/tts/train/user.parquet": b"x",
        }
    )
    library.add("b/1.wav", voice=1)
    library.build()
    commit_count, upload_count = len(hub.commits), len(hub.uploads)
    assert "Would upload 3 of 4 files" in hub.push(library.out, "--dry-run")
    assert len(hub.commits) == commit_count
    hub.push(library.out)
    assert len(hub.uploads) == upload_count + 3  # the new book, and the two tables
    other_files = {
        ".gitattributes",
        "README.md",
        "release.json",
        "extra.csv",
        "data/tts/train/user.parquet",
    }
    assert hub.files.keys() == read_release_index(library.out).files.keys() | other_files
    assert all(
        user_text in hub.files["README.md"]
        for user_text in (b"Thanks to Eva.", b"config_name: extra")
    )
    assert_every_commit_has_its_shards(hub)
    assert hub.evaluate("[ParsVoice(R, revision=tag).summary().rows for tag in ('v1', None)]") == [
        4,
        8,
    ]
    commit_count = len(hub.commits)
    assert "already names" in hub.push(library.out, "--tag", "v1", status=2)
    assert len(hub.commits) == commit_count
    library.build(limit=1, allow_removal=True)
    assert "--allow-removal" in hub.push(library.out, status=2)
    assert not any(
        TOKEN.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()
    )


def test_unlicensed_public_push_and_unfinished_release_are_rejected(hub, library):
    library.add("a/1.wav")
    library.build()
    assert "--license" in hub.push(library.out, "--public", status=2)
    card = (library.out / "README.md").rename(library.out / "away")
    assert "unfinished" in hub.push(library.out, status=2)
    assert not hub.commits
    card.rename(library.out / "README.md")
    hub.push(library.out, "--public", "--license", "cc-by-4.0")
    assert not hub.private and b"license: cc-by-4.0" in hub.files["README.md"]


def test_loader_downloads_only_the_required_bytes(hub, parliament):
    parliament.add(1, [("A", text) for text in generate_sentences(100)])
    parliament.build()
    hub.push(parliament.out)
    (shard,), expected_row = (
        read_release_index(parliament.out).configs["segmented"].shards["train"],
        read_config_rows(parliament.out, "segmented")[40],
    )
    assert hub.evaluate("len(ParCzech4Speech(R).metadata(min_words=1))") == 100
    assert shard not in hub.bytes_served
    assert (
        hub.evaluate(f"ParCzech4Speech(R).clips([{expected_row['id']!r}])[0]['true_text']")
        == expected_row["true_text"]
    )
    assert hub.bytes_served[shard] < len(hub.files[shard]) / 2
    row_counts = hub.evaluate(
        "[len(list(ParCzech4Speech(R).load(split='train', min_words=9, streaming=mode, sample_rate=8000)))"
        " for mode in (True, False)]"
    )
    assert (
        row_counts
        == [sum(row["n_true_words"] >= 9 for row in read_config_rows(parliament.out, "segmented"))]
        * 2
    )


def test_words_removed_from_a_transcript_are_not_published(hub, tmp_path, stub_overlap_detector):
    texts, release = generate_sentences(6, seed=12), tmp_path / "out"
    removed_word = texts[2].split()[2]
    write_recording(tmp_path / "in/a.wav", texts)
    (tmp_path / "in/a.txt").write_text(" ".join(texts).replace(f" {removed_word}", ""))
    parczech4speech.build(manifest=tmp_path / "in", out=release, recognizer=ScriptedScorer())

    def read_published_text():
        tables = (
            pq.read_table(io.BytesIO(content))
            for path, content in hub.files.items()
            if path.endswith(".parquet")
        )
        return " ".join(
            str(
                table.select(
                    [column for column in table.column_names if column != "audio"]
                ).to_pylist()
            )
            for table in tables
        )

    assert "Withheld: segmented-all, raw-alignment" in hub.push(release)
    assert texts[0] in read_published_text() and removed_word not in read_published_text()
    assert hub.evaluate(
        "[ParCzech4Speech(R).summary(min_match_score=-1).rows, len(datasets.load_dataset(R)['train'])]"
    ) == [5, 5]
    looser_query_process = hub.start(
        "-c",
        f"from parczech4speech import *; ParCzech4Speech({REPOSITORY!r}).summary(min_match_score=-20)",
    )
    assert "verified rows only" in looser_query_process.communicate()[0]
    hub.push(release, "--include-unverified")
    assert removed_word in read_published_text()
    assert "history" in hub.push(release) and removed_word not in read_published_text()


def test_rebuilt_directory_cannot_revert_published_data(hub, parliament, tmp_path):
    parliament.add()
    (tmp_path / "splits.csv").write_text("speaker,split\nSpeaker1,test\n")
    parliament.build(splits=tmp_path / "splits.csv", license="mit")
    card = parliament.out / "README.md"
    generated_card = card.read_text()
    card.write_text(f"{generated_card}\nCall me at home.\n\nThanks.\n")
    hub.push(parliament.out, "--license", "cc0-1.0")
    hub.commit(hub.files | {"README.md": hub.files["README.md"] + b"\nWritten on the Hub.\n"})
    card.write_text(f"{generated_card}\nThanks.\n")
    assert "cc0-1.0, is kept" in hub.push(parliament.out)
    text = hub.files["README.md"].decode()
    assert (
        "license: cc0-1.0" in text
        and "Call me" not in text
        and "Thanks." in text
        and "on the Hub." in text
    )
    parliament.build(out=tmp_path / "fresh")
    assert "Speaker1 from test to train" in hub.push(tmp_path / "fresh", status=2)
    parliament.add(lines=[("Speaker0", text) for text in generate_sentences(3, seed=5)])
    parliament.build()
    assert "different audio under the same names" in hub.push(parliament.out, status=2)
    assert "such as cc-by-4.0" in hub.push(parliament.out, "--license", "cc-by-4", status=2)
