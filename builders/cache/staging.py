"""Stages output so that a failed command leaves its directory unchanged and can be rerun."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from builders.cache.storage import PARTIAL_SUFFIX


@contextmanager
def stage_directory(output_directory: Path) -> Iterator[Path]:
    """Yield a directory whose entries move to `output_directory` if the block succeeds.

    The staging directory is inside `output_directory`, which may be a mount point or have a
    read-only parent.
    """
    created_directories = [
        path for path in (output_directory, *output_directory.parents) if not path.exists()
    ]
    try:
        output_directory.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(PARTIAL_SUFFIX, dir=output_directory) as staging_directory:
            yield Path(staging_directory)
            for entry in sorted(Path(staging_directory).iterdir()):
                entry.rename(output_directory / entry.name)
    except BaseException:
        with suppress(OSError):
            for directory in created_directories:
                directory.rmdir()
        raise
