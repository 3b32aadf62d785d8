"""Runs tasks on local devices or a Ray cluster, and retries the tasks of a crashed worker."""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack
from typing import Any, Protocol, cast

from joblib import cpu_count

from builders.cache.work_directory import WorkDirectory
from builders.errors import ModelError
from builders.execution.device_server import DeviceClient, DeviceServer
from builders.execution.memory import get_available_memory
from builders.execution.parallel import create_process_pool
from builders.execution.tasks import Recording, RecordingProcessor, Task, Worker
from builders.inference.inference_cache import Device, LocalDevice
from builders.speech.runtime.devices import find_devices

MAX_ATTEMPTS = 3
# A model worker runs the models on the CPU itself; a client worker uses a GPU's `DeviceServer`.
CORES_PER_MODEL_WORKER = 4
MIN_MODEL_WORKER_BYTES, CLIENT_WORKER_BYTES = 4e9, 1e9
WORKER_OVERHEAD_BYTES = 1.3e9  # imported libraries, one recording and the auxiliary models
CLIENT_WORKERS_PER_CORE = 1.5  # above 1, because each worker also blocks on the GPU
POLL_INTERVAL_SECONDS, WORKER_START_TIMEOUT_SECONDS = 2, 600

# A task and the cause of its failure, or None on success.
type TaskOutcome[Job: Recording] = tuple[Task[Job], str | None]


class WorkerHandle(Protocol):
    """Controls one worker in another process."""

    crash_errors: tuple[type[Exception], ...]  # raised by its futures if the worker crashes

    def start(self) -> Future[Any] | None:
        """Start the worker; return a future for its readiness, or None if its node is down."""

    def submit(self, task: Task[Any]) -> Future[str | None]:
        """Submit `task`; the future's result is the cause of failure, or None on success."""

    def close(self) -> None:
        """Stop the worker."""


_process_state: list[Any] = []  # the `Worker` or `DeviceServer` of this pool process


def _init_process_state(factory: Callable[..., object], *arguments: object) -> None:
    _process_state[:] = [factory(*arguments)]


def _call_state_method(method_name: str, *arguments: object) -> Any:
    return getattr(_process_state[0], method_name)(*arguments)


class ProcessWorkerHandle:
    """A `WorkerHandle` for a local process that runs `Worker(*worker_arguments)`."""

    crash_errors: tuple[type[Exception], ...] = (BrokenProcessPool,)

    def __init__(self, *worker_arguments: object) -> None:
        self.worker_arguments = worker_arguments
        self.last_future: Future[Any] = Future()

    def start(self) -> Future[Any]:
        """Start the process, and return a future that completes when its worker is ready."""
        self.pool = create_process_pool(1)
        self.last_future = cast(
            Future[Any], self.pool.submit(_init_process_state, Worker, *self.worker_arguments)
        )
        return self.last_future

    def submit(self, task: Task[Any]) -> Future[str | None]:
        """Submit `task`; the future's result is the cause of failure, or None on success."""
        self.last_future = cast(Future[Any], self.pool.submit(_call_state_method, "run_task", task))
        return self.last_future

    def close(self) -> None:
        """Kill a busy worker, but let an idle one exit, because a kill leaks library semaphores."""
        self.pool.shutdown(
            wait=not self.last_future.done(), kill_workers=not self.last_future.done()
        )


def dispatch_tasks[Job: Recording](
    create_handles: Callable[[], Iterable[WorkerHandle]],
    tasks: Sequence[Task[Job]],
    can_add_workers: bool = True,
) -> Iterator[TaskOutcome[Job]]:
    """Run `tasks` on the workers from `create_handles`, and yield each outcome on completion.

    `create_handles` is polled repeatedly, because nodes may join. A task fails after it has crashed
    `MAX_ATTEMPTS` workers. Raise `ModelError` if no task runs for `WORKER_START_TIMEOUT_SECONDS`,
    or as soon as no worker remains if `can_add_workers` is false.
    """
    pending_tasks, crash_counts, idle_handles = (
        deque(tasks),
        Counter[object](),
        deque[WorkerHandle](),
    )
    running_futures: dict[Future[Any], tuple[WorkerHandle, Task[Job] | None]] = {}
    last_activity_time = time.monotonic()

    def start_worker(handle: WorkerHandle) -> bool:
        if start_future := handle.start():
            running_futures[start_future] = handle, None
        return bool(start_future)

    with ExitStack() as stack:
        while pending_tasks or any(task for _, task in running_futures.values()):
            for handle in create_handles() if len(pending_tasks) > len(idle_handles) else ():
                start_worker(handle)
                stack.callback(handle.close)
            while pending_tasks and idle_handles:
                handle, next_task = idle_handles.popleft(), pending_tasks.popleft()
                running_futures[handle.submit(next_task)] = handle, next_task
            if any(task for _, task in running_futures.values()):
                last_activity_time = time.monotonic()
            elif time.monotonic() - last_activity_time > WORKER_START_TIMEOUT_SECONDS or not (
                running_futures or can_add_workers
            ):
                raise ModelError(
                    f"No worker started within {WORKER_START_TIMEOUT_SECONDS} s: worker "
                    f"processes exited, or no Ray node "
                    "has enough free CPUs or GPUs. Processed recordings are cached; run the build again."
                )
            if not running_futures:
                time.sleep(POLL_INTERVAL_SECONDS)
            for future in wait(running_futures, POLL_INTERVAL_SECONDS, FIRST_COMPLETED).done:
                handle, task = running_futures.pop(future)
                if not isinstance(future.exception(), handle.crash_errors):
                    cause = future.result()
                    idle_handles.append(handle)
                    yield from [(task, cause)] if task else ()
                    continue
                crash_counts[handle] = 0 if task else crash_counts[handle] + 1
                is_restarted = crash_counts[handle] < MAX_ATTEMPTS and start_worker(handle)
                if not task:
                    continue
                # A node failure does not count against the task.
                crash_counts[task.key] += is_restarted
                if crash_counts[task.key] < MAX_ATTEMPTS:
                    pending_tasks.appendleft(task)
                else:
                    yield task, f"{task.job.audio_path}: its worker died {MAX_ATTEMPTS} times"


def compute_worker_count(
    gpu_count: int,
    core_count: int,
    memory_bytes: float,
    requested_count: int | None,
    estimate_model_memory: Callable[[int], float],
) -> int:
    """Return `requested_count`, or else the worker count that fits the node's resources.

    If `gpu_count` is 0, each worker loads the models itself. Their size in bytes,
    `estimate_model_memory(thread_count)`, grows with the worker's fraction of `core_count`, and all
    workers must fit in `memory_bytes`.
    """
    if requested_count:
        return requested_count
    if gpu_count:
        return max(
            gpu_count,
            int(min(core_count * CLIENT_WORKERS_PER_CORE, memory_bytes / CLIENT_WORKER_BYTES)),
        )
    max_worker_count = int(
        min(core_count / CORES_PER_MODEL_WORKER, memory_bytes / MIN_MODEL_WORKER_BYTES)
    )
    for worker_count in range(max_worker_count, 1, -1):
        if (
            worker_count
            * (WORKER_OVERHEAD_BYTES + estimate_model_memory(core_count // worker_count))
            <= memory_bytes
        ):
            return worker_count
    return 1


def needs_device_server(device: str) -> bool:
    """Return whether workers share `device` through a `DeviceServer`."""
    return device != "cpu"


def _start_device_servers(device_names: Sequence[str], stack: ExitStack) -> list[DeviceClient]:
    """Start a server for each of `device_names`, and return their clients.

    A single server runs in this process. Multiple servers run in separate processes, to avoid GIL
    contention.
    """
    if len(device_names) == 1:
        stack.callback((server := DeviceServer(device_names[0])).close)
        return [server.get_client()]
    pools = [create_process_pool(1) for _ in device_names]
    for pool in pools:
        stack.callback(pool.shutdown, kill_workers=True)
    for start_future in [
        pool.submit(_init_process_state, DeviceServer, device_name)
        for pool, device_name in zip(pools, device_names, strict=True)
    ]:
        start_future.result()
    return [pool.submit(_call_state_method, "get_client").result() for pool in pools]


def run_tasks_locally[Job: Recording](
    tasks: Sequence[Task[Job]],
    processor: RecordingProcessor[Job],
    work_directory: WorkDirectory,
    device: str,
    requested_worker_count: int | None,
) -> Iterator[TaskOutcome[Job]]:
    """Run `processor` on `tasks` on this machine's `device`, and yield each outcome.

    Results are saved in `work_directory`. If `requested_worker_count` is None, the count is derived
    from the available cores and memory.
    """
    device_names, core_count = find_devices(device), cpu_count()
    gpu_count = len(device_names) * needs_device_server(device_names[0])
    memory_bytes, estimate_model_memory = get_available_memory(), processor.estimate_model_memory
    process_count = min(
        len(tasks),
        compute_worker_count(
            gpu_count, core_count, memory_bytes, requested_worker_count, estimate_model_memory
        ),
    )
    if process_count == 1:
        worker = Worker(processor, work_directory, LocalDevice(device_names[0]))
        yield from ((task, worker.run_task(task)) for task in tasks)
        return
    with ExitStack() as stack:
        devices: Sequence[Device] = (
            _start_device_servers(device_names[:process_count], stack)
            if gpu_count
            else [LocalDevice("cpu", max(1, core_count // process_count))]
        )
        handles = (
            ProcessWorkerHandle(processor, work_directory, devices[index % len(devices)])
            for index in range(process_count)
        )
        yield from dispatch_tasks(lambda: handles, tasks, can_add_workers=False)


Executor = Callable[
    [Sequence[Task[Any]], RecordingProcessor[Any], WorkDirectory, str, int | None],
    Iterator[TaskOutcome[Any]],
]
