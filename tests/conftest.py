"""Fixtures and settings for all tests."""

import os
import shutil
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path

os.environ |= {
    "HF_HUB_DISABLE_XET": "1",
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "OMP_WAIT_POLICY": "passive",  # the test workers share the cores
}

import datasets
import pytest
from hypothesis import settings

import parczech4speech
import parsvoice
from builders.speech import recognizers
from tests.browser import launch_browser, open_browser_page
from tests.corpora import AudiobookCorpus, ParliamentCorpus
from tests.scripted import predict_all_speech, predict_no_overlap

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
datasets.config.USE_PARQUET_EXPORT = False
datasets.disable_progress_bars()

REPOSITORY_ROOT = Path(__file__).parent.parent


REAL_MODEL_FIXTURES = {"cached_recognizers", "czech_demo", "books_demo"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark the tests that use real weights, and run them in one worker, which loads each once."""
    for item in items:
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        names = {*item.fixturenames, *(value for value in parameters if isinstance(value, str))}
        if names & REAL_MODEL_FIXTURES:
            item.add_marker("real_models")
        if item.get_closest_marker("real_models"):
            item.add_marker(pytest.mark.xdist_group("real_models"))


def skip_unless_available(is_available, dependency):
    """Skip the test for lack of `dependency` unless `is_available`; in CI, fail it instead."""
    if not is_available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {dependency}")


@pytest.fixture(scope="session")
def require_dependency():
    """A function that skips the test if `program` or `module` is missing; in CI, it fails."""

    def require_dependency(program=None, module=None):
        skip_unless_available(
            shutil.which(program) if program else find_spec(module), program or module
        )

    return require_dependency


@pytest.fixture(scope="module")
def open_page(require_dependency):
    """`open_browser_page` with one browser per module: Playwright's event loop must not outlive it."""
    require_dependency("chromium")
    with launch_browser() as browser:
        yield partial(open_browser_page, browser)


@pytest.fixture(scope="session")
def shared_data_directory():
    """The directory of reference data, ../shared/data, which is not part of the repository."""
    if not (REPOSITORY_ROOT.parent / "shared" / "data").is_dir():
        pytest.skip("needs the reference material in ../shared")
    return REPOSITORY_ROOT.parent / "shared" / "data"


@pytest.fixture
def stub_overlap_detector(monkeypatch):
    """Stub the overlap detector, which would dominate the run time of builds on synthetic tones."""
    monkeypatch.setattr(
        "builders.speech.overlap.OverlapDetector.predict_activity", predict_no_overlap
    )


@pytest.fixture(autouse=True)
def _isolated_datasets_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setattr(
        datasets.config, "HF_DATASETS_CACHE", tmp_path_factory.getbasetemp() / "datasets"
    )


LOADED_RECOGNIZERS = {}


@contextmanager
def cache_recognizers():
    """Load each recognizer once per process, because loading takes up to 20 s."""
    create_recognizer = recognizers._BuiltinRecognizerChoice._create_recognizer

    def get_or_create(choice, device):
        language = choice.family != "parakeet" and choice.language  # Parakeet takes no language
        key = choice.checkpoint, language, choice.resolve_precision(device), device
        if key not in LOADED_RECOGNIZERS:
            LOADED_RECOGNIZERS[key] = create_recognizer(choice, device)
        return LOADED_RECOGNIZERS[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(recognizers._BuiltinRecognizerChoice, "_create_recognizer", get_or_create)
        yield


@pytest.fixture(scope="module")
def cached_recognizers():
    with cache_recognizers():
        yield


@pytest.fixture
def parliament(tmp_path, stub_overlap_detector):
    return ParliamentCorpus(tmp_path)


@pytest.fixture
def library(tmp_path, monkeypatch, stub_overlap_detector):
    # The real voice activity detector classifies tones as non-speech.
    monkeypatch.setattr("builders.speech.silero.Silero.detect_speech", predict_all_speech)
    return AudiobookCorpus(tmp_path)


@pytest.fixture(scope="session")
def czech_demo(tmp_path_factory):
    """The directory of the ParCzech4Speech demo release, built with the real default model."""
    output_directory = tmp_path_factory.mktemp("demo") / "czech"
    with cache_recognizers():
        parczech4speech.demo(out=output_directory)
    return output_directory


@pytest.fixture(scope="session")
def books_demo(tmp_path_factory):
    """The directory of the ParsVoice demo release, built with the real default model."""
    output_directory = tmp_path_factory.mktemp("demo") / "books"
    with cache_recognizers():
        parsvoice.demo(out=output_directory)
    return output_directory
