"""Tasks, the per-recording processor protocol, and the worker that executors run."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from builders.audio import decode
from builders.cache.storage import compute_fingerprint
from builders.cache.work_directory import WorkDirectory
from builders.errors import InputError, ModelError, summarize_error
from builders.inference import inference_cache
from builders.inference.inference_cache import Device
from builders.speech.runtime.devices import is_cuda_error


class Recording(Protocol):
    """An input recording; each pipeline's job type implements this protocol."""

    @property
    def name(self) -> str:
        """The recording's name in the release; never a local file system path."""

    @property
    def audio_path(self) -> Path:
        """The path of the audio file."""


@dataclass(frozen=True, slots=True)
class Task[Job: Recording]:
    """A `job` with the cache `key` of its result, and the digest and duration of its audio."""

    job: Job
    key: str
    audio_digest: str
    duration_seconds: float
    reserved_bytes: float = 0  # disk space that the clip cache must leave free


@dataclass(frozen=True, slots=True)
class TextLanguage:
    """The language of the reference text at `path`."""

    path: Path
    code: str  # empty unless it clearly differs from the language of the build


class RecordingProcessor[Job: Recording](Protocol):
    """A pipeline's implementation of the process stage for one recording."""

    @property
    def version(self) -> int:
        """The method version. Cached results of another version are not reused."""

    def compute_key(self, job: Job) -> str:
        """Return a hash of the dependencies of the result of `job`, except audio and versions."""

    def identify_text_language(self, job: Job) -> dict[str, TextLanguage]:
        """Map the name of `job` to its reference's language.

        The result is empty for a job without a reference text.
        """

    def estimate_model_memory(self, thread_count: int) -> float:
        """Return the bytes that the models need in a worker with `thread_count` CPU threads."""

    def bind_device(self, device: Device) -> Callable[[Task[Job]], object]:
        """Return a function that processes one task with models on `device`."""


def get_versions(processor: RecordingProcessor[Any]) -> list[int]:
    """Return the versions of the method of `processor`, the inference and the audio decoder."""
    return [processor.version, inference_cache.INFERENCE_VERSION, decode.DECODING_VERSION]


def compute_result_key[Job: Recording](
    processor: RecordingProcessor[Job], job: Job, audio_digest: str
) -> str:
    """Return the cache key of the result of `processor` for `job` with `audio_digest`.

    The key includes every dependency of the result's inferences.
    """
    return compute_fingerprint(audio_digest, get_versions(processor), processor.compute_key(job))


@dataclass(frozen=True)
class SkippedFiles:
    """The input files that failed or were ignored, as mappings from name to cause."""

    failed: dict[str, str] = field(default_factory=dict)
    ignored: dict[str, str] = field(default_factory=dict)  # intentional, so not an error


class Worker[Job: Recording]:
    """Owns the models of one process, and runs tasks with them."""

    def __init__(
        self, processor: RecordingProcessor[Job], work_directory: WorkDirectory, device: Device
    ) -> None:
        self.work_directory, self.processor, self.process_recording = (
            work_directory,
            processor,
            processor.bind_device(device),
        )

    def run_task(self, task: Task[Job]) -> str | None:
        """Process `task` and save its result; return the cause of failure, or None on success."""
        try:
            result = self.process_recording(task)
            if compute_result_key(self.processor, task.job, task.audio_digest) != task.key:
                return f"{task.job.audio_path}: its text was modified during the build; run the build again"
        except ModelError, OSError:
            raise  # these errors, such as a full disk, would fail every recording
        except InputError as error:
            return str(error)
        except Exception as error:  # one invalid recording must not abort a multi-day build
            if is_cuda_error(error):
                raise ModelError.from_fatal_error(error) from error
            return f"{task.job.audio_path}: {type(error).__name__}: {summarize_error(error)}"
        self.work_directory.save_result(task.key, result)
        return None
