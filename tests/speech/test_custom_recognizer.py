"""Tests that the example in docs/recognizers.md runs unmodified."""

import re
import shutil
from pathlib import Path

import pytest

import parczech4speech
import parsvoice
from builders.speech import recognizer

pytestmark = pytest.mark.real_models
DOCUMENTATION_PATH = Path(__file__).parents[2] / "docs/recognizers.md"


def test_both_packages_export_the_protocol_types():
    names = "BatchScorer Fit FitRequest Recognition Recognizer RecognizerChoice Samples Span TextScorer Word"
    for name in names.split():
        assert (
            getattr(parczech4speech, name) is getattr(parsvoice, name) is getattr(recognizer, name)
        )


def test_documented_recognizer_builds_a_release(shared_data_directory, tmp_path, monkeypatch):
    audio_path = shared_data_directory / "speech/en/librispeech-aligned/4088-158079-0000.flac"
    (tmp_path / "talks").mkdir()
    shutil.copyfile(audio_path, tmp_path / "talks/a.flac")
    first_row = audio_path.with_name("manifest.tsv").read_text().splitlines()[1]
    (tmp_path / "talks/a.txt").write_text(first_row.split("\t")[2].lower())
    monkeypatch.chdir(tmp_path)
    namespace = {}
    exec(
        re.search(r"```python\n(.*?)```", DOCUMENTATION_PATH.read_text("utf-8"), re.DOTALL)[1],
        namespace,
    )
    assert namespace["summary"].hours_kept["unsegmented"] > 0
