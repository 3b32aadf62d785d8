"""Decodes a recording once, for the models and for the clip cache."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryFile
from typing import Any

from builders.audio.decode import BlockListener, read_sample_rate
from builders.audio.track import SAMPLE_BYTES, Track, open_track
from builders.cache.clip_cache import ClipCutter, ClipPack
from builders.cache.work_directory import WorkDirectory
from builders.execution.tasks import Task

DISK_HEADROOM_FACTOR = 3  # multiple of the decoded recording's size


@contextmanager
def decode_recording(
    work_directory: WorkDirectory,
    task: Task[Any],
    sample_rate: int | None,
    listeners: Sequence[BlockListener] = (),
) -> Iterator[tuple[Track, ClipCutter]]:
    """Decode the audio of `task`, and yield its track and a cutter at `sample_rate` Hz.

    A `sample_rate` of None selects the source rate. `listeners` receive each decoded block. The
    audio digest is verified before anything can be cached under it. The cutter caches no clips
    unless `task.reserved_bytes` would remain free in `work_directory`.
    """
    clip_sample_rate = sample_rate or read_sample_rate(task.job.audio_path)
    available_bytes = (
        shutil.disk_usage(work_directory.path).free
        - DISK_HEADROOM_FACTOR * task.duration_seconds * clip_sample_rate * SAMPLE_BYTES
    )
    with TemporaryFile(dir=work_directory.path) as file, ExitStack() as stack:
        pack = ClipPack.from_digest(work_directory, task.audio_digest, sample_rate)
        cutter = ClipCutter(
            pack, file if available_bytes >= task.reserved_bytes else None, clip_sample_rate
        )
        with work_directory.verify_digest(task.job.audio_path, task.audio_digest):
            track = stack.enter_context(
                open_track(
                    task.job.audio_path, work_directory.path, [*listeners, *cutter.listeners]
                )
            )
        yield track, cutter
