"""One server process owns the device. These tests serve the CPU in place of a GPU."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest

from builders.errors import InputError
from builders.execution import executors
from builders.execution.device_server import DeviceServer
from tests.corpora import read_directory_contents
from tests.pipeline.test_failures import SENTENCES, WindowFailingScorer
from tests.scripted import ScriptedScorer, synthesize_items

pytestmark = pytest.mark.slow


@pytest.fixture
def forced_device_server(monkeypatch):
    monkeypatch.setattr(executors, "needs_device_server", lambda device: True)


@pytest.mark.parametrize("corpus", ["parliament", "library"])
def test_workers_share_one_model_instance_and_produce_the_same_release(
    corpus, request, forced_device_server, tmp_path
):
    builder = request.getfixturevalue(corpus)
    for index in (1, 2, 3):
        builder.add(index if corpus == "parliament" else f"{index}/1.wav")
    builder.build(out=tmp_path / "single-worker")
    recognizer = ScriptedScorer(log=tmp_path / "log")
    assert not builder.build(recognizer=recognizer, workers=2).failures
    assert read_directory_contents(builder.out) == read_directory_contents(
        tmp_path / "single-worker"
    )
    assert [int(pid) for pid, _ in recognizer.read_log_entries("load")] == [os.getpid()]


class CrashingScorer(ScriptedScorer):
    """Kills its process on the first recognition."""

    def recognize(self, windows):
        os.kill(os.getpid(), signal.SIGKILL)


def test_each_device_has_a_server_process_whose_exit_aborts_the_build(
    parliament, forced_device_server, monkeypatch, tmp_path
):
    monkeypatch.setattr(executors, "find_devices", lambda _: ["cpu", "cpu"])
    for day in (1, 2):
        parliament.add(day)
    recognizer = CrashingScorer(log=tmp_path / "log")
    with pytest.raises(InputError, match="the GPU server process exited"):
        parliament.build(recognizer=recognizer, workers=2)
    assert os.getpid() not in [int(pid) for pid, _ in recognizer.read_log_entries("load")]


class BatchLoggingScorer(WindowFailingScorer):
    """Logs each batch size, and sleeps so that concurrent requests are queued."""

    def recognize(self, windows):
        self._append_log_entry(f"batch {len(windows)}")
        time.sleep(0.3)
        return super().recognize(windows)


def test_batches_span_recordings_and_isolate_a_failing_window(tmp_path):
    recognizer, texts = BatchLoggingScorer(log=tmp_path / "log"), SENTENCES[6:11]
    with closing(DeviceServer("cpu")) as server, ThreadPoolExecutor(5) as pool:
        models = [
            replace(server.get_client()).create_lazy_model({}, recognizer.load).get_instance()
            for _ in texts
        ]
        futures = [
            pool.submit(model.recognize, [synthesize_items([text])[0]])
            for model, text in zip(models, texts, strict=True)
        ]
        assert "invalid window" in str(futures.pop(2).exception())
        hypotheses = [
            " ".join(word.text for word in future.result()[0].words) for future in futures
        ]
    assert hypotheses == [*texts[:2], *texts[3:]]
    assert max(int(batch_size) for _, _, batch_size in recognizer.read_log_entries("batch")) > 1
