"""The Ray executor. Inputs and the work directory must have the same paths on every node."""

import logging
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import ray
from ray import exceptions
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from builders.cache.work_directory import WorkDirectory
from builders.errors import InputError
from builders.execution.device_server import DeviceServer
from builders.execution.executors import TaskOutcome, compute_worker_count, dispatch_tasks
from builders.execution.memory import get_available_memory
from builders.execution.tasks import Recording, RecordingProcessor, Task, Worker
from builders.inference.inference_cache import Device, LocalDevice

NodeResources = dict[str, Any]
CRASH_ERRORS = (
    exceptions.RayActorError,
    exceptions.ActorUnschedulableError,
    exceptions.OutOfMemoryError,
    exceptions.NodeDiedError,
    exceptions.ObjectLostError,
    exceptions.TaskUnschedulableError,
    exceptions.WorkerCrashedError,
)


def _get_live_nodes() -> dict[str, NodeResources]:
    nodes: list[NodeResources] = ray.nodes()  # type: ignore[no-untyped-call]
    return {node["NodeID"]: node["Resources"] for node in nodes if node["Alive"]}


def _run_on_node(target: Any, node_id: str, core_count: float = 0, gpu_count: int = 0) -> Any:
    """Run the function or actor class `target` on `node_id`, and return its Ray handle.

    Hard node affinity fails the call if the node dies; otherwise Ray would wait indefinitely.
    """
    strategy = NodeAffinitySchedulingStrategy(node_id, soft=False)
    return (
        ray.remote(target)
        .options(num_cpus=core_count, num_gpus=gpu_count, scheduling_strategy=strategy)
        .remote()
    )


class _HostActor:
    """Hosts a `DeviceServer` or a `Worker`.

    Initialisation is in methods, because Ray reports an error in `__init__` as an actor crash.
    """

    def start_server(self) -> Device:
        """Start the `DeviceServer` if it is not running, and return its client."""
        if not hasattr(self, "server"):
            self.server = DeviceServer("cuda:0")  # Ray exposes only the actor's assigned GPU
        return self.server.get_client()

    def create_worker(
        self,
        current_directory: Path,
        processor: RecordingProcessor[Any],
        work_directory: WorkDirectory,
        device: Device,
    ) -> None:
        """Change to `current_directory`, and create a worker for `processor` on `device`."""
        with suppress(FileNotFoundError):  # needed only for relative paths
            os.chdir(current_directory)
        self.worker = Worker(processor, work_directory, device)

    def run_task(self, task: Task[Any]) -> str | None:
        """Process `task`, and return the cause of failure, or None on success."""
        return self.worker.run_task(task)


@dataclass(eq=False)
class ActorWorkerHandle:
    """A `WorkerHandle` for a Ray actor on the node `node_id`."""

    node_id: str
    core_count: float
    processor: RecordingProcessor[Any]
    work_directory: WorkDirectory
    server_actor: Any  # the actor that runs the `DeviceServer`, or None without a GPU
    actor: Any = None
    crash_errors: tuple[type[Exception], ...] = CRASH_ERRORS

    def start(self) -> Future[Any] | None:
        """Start or restart the actor; return a readiness future, or None if its node is down."""
        self.close()
        if self.node_id not in _get_live_nodes():
            return None
        self.actor = _run_on_node(_HostActor, self.node_id, self.core_count)
        device = (
            self.server_actor.start_server.remote()
            if self.server_actor
            else LocalDevice("cpu", max(1, int(self.core_count)))
        )
        start_future: Future[Any] = self.actor.create_worker.remote(
            Path.cwd(), self.processor, self.work_directory, device
        ).future()
        return start_future

    def submit(self, task: Task[Any]) -> Future[str | None]:
        """Submit `task`; the future's result is the cause of failure, or None on success."""
        future: Future[str | None] = self.actor.run_task.remote(task).future()
        return future

    def close(self) -> None:
        """Kill the actor if it was started."""
        if self.actor:
            ray.kill(self.actor)


@dataclass
class _WorkerProvisioner:
    """Creates workers on each Ray node as it becomes available."""

    processor: RecordingProcessor[Any]
    work_directory: WorkDirectory
    uses_gpus: bool
    requested_worker_count: int | None
    max_workers_per_node: int
    stack: ExitStack
    provisioned_node_ids: set[str] = field(default_factory=set)
    memory_queries: dict[str, Future[int]] = field(default_factory=dict)

    def find_usable_nodes(self) -> dict[str, NodeResources]:
        """Return the resources, by node ID, of the live nodes that can run a worker."""
        required_resources = ("CPU", "GPU") if self.uses_gpus else ("CPU",)
        return {
            node_id: resources
            for node_id, resources in _get_live_nodes().items()
            if all(resources.get(resource_name, 0) >= 1 for resource_name in required_resources)
        }

    def _poll_memory(self, node_id: str) -> int | None:
        """Return the available bytes on `node_id`, or None while the query is pending.

        Ray's memory resource ignores the limits of nested cgroups and Slurm.
        """
        if node_id not in self.memory_queries:
            self.memory_queries[node_id] = _run_on_node(get_available_memory, node_id).future()
        if self.memory_queries[node_id].done():
            with suppress(*CRASH_ERRORS):  # the next poll retries the query
                return self.memory_queries.pop(node_id).result()
        return None

    def create_handles(self) -> Iterator[ActorWorkerHandle]:
        """Yield worker handles for each usable node that has no workers yet."""
        for node_id, resources in self.find_usable_nodes().items():
            if (
                node_id in self.provisioned_node_ids
                or (available_bytes := self._poll_memory(node_id)) is None
            ):
                continue
            self.provisioned_node_ids.add(node_id)
            core_count, gpu_count = (
                int(resources["CPU"]),
                int(resources.get("GPU", 0)) * self.uses_gpus,
            )
            memory_bytes = min(available_bytes, resources.get("memory", 0))
            estimate_model_memory = self.processor.estimate_model_memory
            actor_count = min(
                self.max_workers_per_node,
                compute_worker_count(
                    gpu_count,
                    core_count,
                    memory_bytes,
                    self.requested_worker_count,
                    estimate_model_memory,
                ),
            )
            server_actors = [
                _run_on_node(_HostActor, node_id, gpu_count=1)
                for _ in range(min(gpu_count, actor_count))
            ]
            for server_actor in server_actors:
                self.stack.callback(ray.kill, server_actor)
            cores_per_actor = core_count // actor_count or 100 * core_count // actor_count / 100
            for index in range(actor_count):
                server_actor = server_actors[index % len(server_actors)] if server_actors else None
                yield ActorWorkerHandle(
                    node_id, cores_per_actor, self.processor, self.work_directory, server_actor
                )


def run_tasks_on_ray[Job: Recording](
    tasks: Sequence[Task[Job]],
    processor: RecordingProcessor[Job],
    work_directory: WorkDirectory,
    device: str,
    workers_per_node: int | None,
) -> Iterator[TaskOutcome[Job]]:
    """Run `processor` on `tasks` on the Ray nodes that have `device`, and yield each outcome.

    Results are saved in `work_directory`. If `workers_per_node` is None, the count is derived
    from each node's cores and memory.
    """
    if not ray.is_initialized():
        try:
            ray.init(address="auto", logging_level=logging.ERROR)
        except ConnectionError as error:
            message = "--executor ray: no cluster found; run `ray start --head` or set RAY_ADDRESS"
            raise InputError(message) from error
    uses_gpus = device != "cpu" and (
        device != "auto" or any("GPU" in resources for resources in _get_live_nodes().values())
    )
    with ExitStack() as stack:
        provisioner = _WorkerProvisioner(
            processor, work_directory, uses_gpus, workers_per_node, len(tasks), stack
        )
        if not provisioner.find_usable_nodes():
            raise InputError(f"--device {device}: no Ray node has this device")
        yield from dispatch_tasks(provisioner.create_handles, tasks)
