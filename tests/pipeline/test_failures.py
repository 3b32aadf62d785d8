"""A failure excludes as little audio as possible, and is never reported as a success."""

import pytest
import torch

from builders.errors import InputError
from builders.release.write.shards import ShardWriter
from builders.speech.recognizer import Recognition
from builders.speech.runtime.devices import initialize_first_device
from tests.corpora import read_config_rows, read_directory_contents
from tests.scripted import ScriptedScorer, decode_tones, generate_sentences

SENTENCES = generate_sentences(16, seed=4)
FAILING_WORD = SENTENCES[8].split()[2]


class WindowFailingScorer(ScriptedScorer):
    """Fails on any batch that contains `FAILING_WORD`."""

    def recognize(self, windows):
        hypotheses = [decode_tones(window) for window in windows]
        if any(word.text == FAILING_WORD for words in hypotheses for word in words):
            raise ValueError("invalid window")
        return map(Recognition, hypotheses)


def test_failing_window_does_not_affect_other_windows(parliament):
    parliament.add(lines=[("A", text) for text in SENTENCES])
    summary = parliament.build(recognizer=WindowFailingScorer())
    kept_texts = parliament.read_texts()
    assert SENTENCES[8] not in kept_texts and len(kept_texts) >= 12 and not summary.failures
    assert "the recogniser failed on the window at 0:" in str(summary) and "invalid window" in str(
        summary
    )


class FatalErrorScorer(ScriptedScorer):
    """Raises a CUDA error on every call after three windows."""

    window_count = 0

    def recognize(self, windows):
        self.window_count += len(windows)
        if self.window_count > 3:
            raise RuntimeError("CUDA error: an illegal memory access was encountered")
        return super().recognize(windows)


def test_fatal_error_aborts_the_build_and_preserves_cached_results(parliament, tmp_path):
    for day in (1, 2, 3):
        parliament.add(day)
    with pytest.raises(InputError, match=r"device failed \(CUDA error"):
        parliament.build(recognizer=FatalErrorScorer())
    assert not parliament.out.exists() and list(parliament.root.glob("release.work/results/*/*"))


def test_fatal_error_while_scoring_aborts_the_build(parliament):
    class FailingScorer(ScriptedScorer):
        def fit(self, *_):
            raise RuntimeError("CUDA error: device-side assert triggered")

    parliament.add(lines=[("A", SENTENCES[0].replace("a", "e", 1))], spoken_items=SENTENCES[:1])
    with pytest.raises(InputError, match="device failed"):
        parliament.build(recognizer=FailingScorer())


def test_gpu_initialization_failure_is_reported_in_one_line(parliament, monkeypatch):
    def raise_driver_error(*_, **__):
        raise RuntimeError(
            "The NVIDIA driver on your system is too old (found 12020). Please\nupdate"
        )

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", raise_driver_error)
    parliament.add()
    for function in (
        lambda: parliament.build(device="auto"),
        lambda: initialize_first_device("auto"),
    ):
        with pytest.raises(InputError, match=r"^cuda:0 cannot start .*too old.*--device cpu\.$"):
            function()


@pytest.mark.parametrize("content", [b"", b'{"format_ver', b"[]", b"\xff\xfe"])
def test_corrupt_work_directory_files_are_recreated(parliament, content):
    parliament.add()
    parliament.build()
    expected = read_directory_contents(parliament.out)
    for path in read_directory_contents(parliament.root / "release.work"):
        (parliament.root / "release.work" / path).write_bytes(content)
    parliament.build()
    assert read_directory_contents(parliament.out) == expected


@pytest.mark.parametrize("end_offset", [0, 40, -40])
def test_corrupt_speaker_embedding_file_is_reported(library, end_offset):
    library.add("a/1.wav")
    library.build()
    (library.out / "voices.npz").write_bytes((library.out / "voices.npz").read_bytes()[:end_offset])
    with pytest.raises(InputError, match=r"voices\.npz: corrupt"):
        library.build()


def test_card_with_bom_and_crlf_is_read(parliament):
    import parczech4speech

    parliament.add()
    parliament.build()
    card = parliament.out / "README.md"
    card.write_text(card.read_text() + "\nUser note.\n", "utf-8-sig", newline="\r\n")
    assert "is valid" in parczech4speech.verify(parliament.out)
    parliament.build()
    assert card.read_text().startswith("---\n") and card.read_text().count("configs:") == 1
    assert "User note." in card.read_text()


def test_existing_shards_do_not_count_as_free_disk_space(parliament, monkeypatch):
    parliament.add()
    parliament.build()
    expected_rows = read_config_rows(parliament.out, "segmented")
    monkeypatch.setattr("shutil.disk_usage", lambda _: type("Usage", (), {"free": 100_000}))
    parliament.build()  # writes no new shard
    monkeypatch.delattr(ShardWriter, "write")
    with pytest.raises(InputError, match="new shards need"):
        parliament.build(sample_rate=8000)
    assert read_config_rows(parliament.out, "segmented") == expected_rows
