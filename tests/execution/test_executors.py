"""Local, sharded and Ray execution produce the same release, and recover from worker crashes."""

import multiprocessing
import os
import secrets
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch
from huggingface_hub.constants import HF_HOME

from builders.errors import InputError
from builders.execution import executors
from builders.execution.executors import compute_worker_count, dispatch_tasks
from builders.execution.tasks import Task
from builders.speech.runtime.batching import Batcher
from builders.speech.runtime.cpu_parallelism import map_across_cores, split_equal_batches
from builders.speech.runtime.devices import find_devices
from tests.corpora import read_directory_contents
from tests.scripted import ScriptedScorer

pytestmark = pytest.mark.slow


@pytest.fixture
def expected(parliament):
    for day in range(1, 7):
        parliament.add(day)
    parliament.build(out=parliament.root / "local")
    return read_directory_contents(parliament.root / "local")


@contextmanager
def kill_worker_in_background(recognizer):
    """Kill the first process that logs a window of `recognizer`."""

    def kill_worker():
        deadline = time.monotonic() + 120
        while not recognizer.read_log_entries("window") and time.monotonic() < deadline:
            time.sleep(0.02)
        os.kill(int(recognizer.read_log_entries("window")[0][0]), signal.SIGKILL)

    thread = threading.Thread(target=kill_worker)
    thread.start()
    yield
    thread.join()


def test_shards_produce_the_same_release_and_unfinished_shards_are_reported(parliament, expected):
    assert parliament.build(shard="1/3").index is None
    with pytest.raises(InputError, match="Unfinished shards: 0/3, 2/3"):
        parliament.build()
    for shard in ("0/3", "2/3"):
        parliament.build(shard=shard)
    parliament.build()
    assert read_directory_contents(parliament.out) == expected


def test_build_recovers_from_a_killed_worker_process(parliament, expected, tmp_path):
    recognizer = ScriptedScorer(log=tmp_path / "log", delay_seconds=0.2)
    with kill_worker_in_background(recognizer):
        assert not parliament.build(recognizer=recognizer, workers=2).failures
    assert read_directory_contents(parliament.out) == expected
    assert len(recognizer.read_log_entries("load")) <= 3


class SemaphoreScorer(ScriptedScorer):
    """Creates a semaphore, which leaks if its process is killed."""

    def load(self, device):
        self.lock = multiprocessing.get_context("spawn").RLock()  # progress bars create such a lock
        return self


def test_worker_processes_exit_without_a_warning(parliament, expected):
    script = (
        "import sys, pathlib; from tests.execution.test_executors import SemaphoreScorer\n"
        "from tests.corpora import ParliamentCorpus\n"
        "ParliamentCorpus(pathlib.Path(sys.argv[1])).build(recognizer=SemaphoreScorer(), workers=2)"
    )
    command = [sys.executable, "-c", script, parliament.root]
    process = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert process.returncode == 0 and "Warning" not in process.stderr


@pytest.fixture
def cluster(require_dependency, monkeypatch, tmp_path):
    """An empty local Ray cluster; the first node added is the head node."""
    require_dependency(module="ray")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # loopback only
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())
    import ray
    from ray.cluster_utils import Cluster

    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    monkeypatch.setenv("HF_HOME", HF_HOME)
    # Without this file, the head node queries cloud metadata services to detect its provider.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    monkeypatch.setenv("HOME", str(tmp_path))

    class LocalCluster(Cluster):
        def add(self, core_count):
            node = self.add_node(
                num_cpus=core_count, node_ip_address="127.0.0.1", include_dashboard=False
            )
            monkeypatch.setenv("RAY_ADDRESS", self.address)
            return node

    yield (local_cluster := LocalCluster())
    ray.shutdown()
    local_cluster.shutdown()


def test_ray_produces_the_same_release_after_a_worker_crash(
    parliament, expected, tmp_path, cluster, monkeypatch
):
    cluster.add(2)
    monkeypatch.chdir(parliament.root)  # the nodes started in another directory
    recognizer = ScriptedScorer(log=tmp_path / "log", delay_seconds=0.2)
    options = {"tei": "tei", "audio": "audio", "executor": "ray", "workers": 2}
    with kill_worker_in_background(recognizer):
        assert not parliament.build(recognizer=recognizer, **options).failures
    assert read_directory_contents(parliament.out) == expected
    assert len(recognizer.read_log_entries("load")) <= 3


def test_ray_continues_on_a_new_node_after_the_only_worker_node_fails(
    parliament, expected, tmp_path, cluster, monkeypatch
):
    cluster.add(0)
    cluster.connect()  # connect first, or the driver might attach to the node that is removed
    first_node, recognizer = cluster.add(1), ScriptedScorer(log=tmp_path / "log", delay_seconds=0.5)

    monkeypatch.setattr(executors, "WORKER_START_TIMEOUT_SECONDS", 120)
    with ThreadPoolExecutor(1) as pool:
        build_future = pool.submit(parliament.build, recognizer=recognizer, executor="ray")
        while len(recognizer.read_log_entries("window")) < 3 and not build_future.done():
            time.sleep(0.02)
        cluster.remove_node(first_node, allow_graceful=False)
        cluster.add(1)
        assert not build_future.result().failures
    assert read_directory_contents(parliament.out) == expected
    assert len(recognizer.read_log_entries("load")) == 2


class FakeWorkerHandle:
    """Completes each task with the next of `outcomes`: an exception, or None for success."""

    def __init__(self, crash_errors, start_future, outcomes=()):
        self.crash_errors, self.start_future, self.outcomes = (
            crash_errors,
            start_future,
            list(outcomes),
        )

    def start(self):
        return self.start_future

    def submit(self, task):
        future, error = Future(), self.outcomes.pop(0)
        future.set_exception(error) if error else future.set_result(None)
        return future

    def close(self):
        pass


def test_task_killed_by_the_ray_memory_monitor_is_retried(require_dependency):
    require_dependency(module="ray")
    from ray.exceptions import OutOfMemoryError

    from builders.execution.ray_executor import CRASH_ERRORS

    (start_future := Future()).set_result(None)
    handles, task = (
        iter([FakeWorkerHandle(CRASH_ERRORS, start_future, [OutOfMemoryError("killed"), None])]),
        Task(None, "k", "", 1),
    )
    assert list(dispatch_tasks(lambda: handles, [task])) == [(task, None)]


def test_idle_workers_of_a_failed_node_do_not_consume_task_attempts():
    class FailedNodeHandle(FakeWorkerHandle):
        def submit(self, task):
            self.start_future = None
            return super().submit(task)

    (start_future := Future()).set_result(None)
    handle_batches = iter(
        [[FailedNodeHandle((OSError,), start_future, [OSError()]) for _ in range(4)]]
    )
    replacement_handles, task = (
        iter([FakeWorkerHandle((), start_future, [None])]),
        Task(None, "k", "", 1),
    )
    assert list(dispatch_tasks(lambda: next(handle_batches, replacement_handles), [task])) == [
        (task, None)
    ]


@pytest.mark.parametrize("start_future", [None, Future()], ids=["node down", "no resources"])
def test_worker_start_times_out(monkeypatch, start_future):
    monkeypatch.setattr(executors, "WORKER_START_TIMEOUT_SECONDS", 0.2)
    monkeypatch.setattr(executors, "POLL_INTERVAL_SECONDS", 0.05)
    handles = iter([FakeWorkerHandle((), start_future)])
    with pytest.raises(InputError, match="No worker started"):
        list(dispatch_tasks(lambda: handles, [Task(None, "k", "", 1)]))


def test_worker_count_is_limited_by_cores_and_memory(monkeypatch):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    assert find_devices("auto") == ["cuda:0", "cuda:1"]
    assert compute_worker_count(2, 32, 256e9, None, lambda _: 9e9) == 48
    assert compute_worker_count(2, 1, 8e9, None, lambda _: 9e9) == 2
    assert compute_worker_count(0, 64, 13e9, None, lambda _: 0) == 3
    assert compute_worker_count(0, 64, 13e9, None, lambda _: 5e9) == 2
    assert compute_worker_count(0, 64, 13e9, 5, lambda _: 5e9) == 5
    assert compute_worker_count(0, 16, 13e9, None, lambda thread_count: thread_count * 1e9) == 1
    with pytest.raises(InputError, match="2 CUDA"):
        find_devices("cuda:2")


@pytest.mark.parametrize("executor", ["local", "ray"])
def test_worker_count_respects_the_slurm_memory_limit(parliament, monkeypatch, request, executor):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "3000")
    if executor == "ray":
        request.getfixturevalue("cluster").add(1)
        monkeypatch.delenv("SLURM_MEM_PER_NODE")  # only the node has the limit
    memory_values = []

    def record_memory(gpu_count, core_count, memory_bytes, *arguments):
        memory_values.append(memory_bytes)
        return compute_worker_count(gpu_count, core_count, memory_bytes, *arguments)

    module = {"local": "executors", "ray": "ray_executor"}[executor]
    monkeypatch.setattr(f"builders.execution.{module}.compute_worker_count", record_memory)
    parliament.add(1)
    assert not parliament.build(executor=executor).failures
    (memory_bytes,) = memory_values
    assert memory_bytes < 3000 * 2**20


def test_slurm_script_quotes_arguments_for_sh(tmp_path, require_dependency):
    require_dependency(program="bash")
    # A stub of sbatch, which passes --wrap to sh like the real command.
    (tmp_path / "sbatch").write_text(
        '#!/bin/sh\nfor last; do :; done\nsh -c "${last#--wrap=}" >&2\necho 1'
    )
    (tmp_path / "sbatch").chmod(0o755)
    script, special_argument = (
        Path(__file__).parents[2] / "scripts/slurm_array.sh",
        "schůze č. 1's $HOME",
    )
    environment = {
        "PATH": f"{tmp_path}:{os.environ['PATH']}",
        "LC_ALL": "C",
        "SLURM_ARRAY_TASK_ID": "1",
    }
    command = ["bash", script, "2", "printf", "%s|", special_argument]
    process = subprocess.run(command, env=environment, capture_output=True, check=True)
    assert process.stderr.decode() == f"{special_argument}|--shard|1/2|{special_argument}|"


def test_out_of_memory_error_reduces_the_batch_size():
    def run_batch(batch):
        if len(batch) > 3:
            raise RuntimeError("CUDA out of memory")
        return list(batch)

    batcher = Batcher(16)
    assert list(batcher.map_batches(run_batch, range(20))) == list(range(20))
    assert batcher.batch_size == 2


@pytest.mark.parametrize("core_count", [1, 3])
def test_batches_are_independent_of_core_count_and_thread_count_is_restored(core_count):
    original_thread_count = torch.get_num_threads()
    torch.set_num_threads(core_count)
    try:
        results = map_across_cores(lambda batch: [(len(batch), torch.get_num_threads())], range(30))
        assert results == [(batch_size, 1) for batch_size in (8, 7, 5, 3, 2, 1, 1, 1, 1, 1)]
        results = map_across_cores(lambda batch: [list(batch)], range(9), 4, split_equal_batches)
        assert results == [[0, 1], [2, 3], [4, 5], [6, 7, 8]]
        assert torch.get_num_threads() == core_count
    finally:
        torch.set_num_threads(original_thread_count)
