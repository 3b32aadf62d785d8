"""Computes the memory available to this process under its cgroup and Slurm limits."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import psutil

CGROUP_MEMBERSHIP_PATH = Path("/proc/self/cgroup")
CGROUP_MOUNT_PATH = Path("/sys/fs/cgroup")
MEBIBYTE = 1 << 20


class _CgroupLayout(NamedTuple):
    controller: str  # empty in cgroup v2
    limit_file: str
    usage_file: str
    page_cache_fields: tuple[str, str]  # field names in memory.stat


_CGROUP_LAYOUTS = (
    _CgroupLayout("", "memory.max", "memory.current", ("active_file", "inactive_file")),
    _CgroupLayout(
        "memory",
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
)


def _read_cgroup_available_bytes(directory: Path, layout: _CgroupLayout) -> int:
    """Return the limit minus the usage in `directory`, excluding the reclaimable page cache."""
    limit_bytes = int((directory / layout.limit_file).read_text())
    usage_bytes = int((directory / layout.usage_file).read_text())
    statistics = dict(map(str.split, (directory / "memory.stat").read_text().splitlines()))
    return (
        limit_bytes
        - usage_bytes
        + sum(int(statistics.get(name, 0)) for name in layout.page_cache_fields)
    )


def _list_cgroup_available_bytes() -> Iterator[int]:
    """Yield the available bytes of this process's cgroup and ancestors, where Slurm sets limits."""
    memberships = (
        CGROUP_MEMBERSHIP_PATH.read_text().splitlines() if CGROUP_MEMBERSHIP_PATH.exists() else []
    )
    for _, controllers, path in (line.split(":", 2) for line in memberships):
        cgroup = PurePosixPath(path.lstrip("/"))
        for layout in _CGROUP_LAYOUTS:
            if layout.controller not in controllers.split(","):
                continue
            for ancestor in (cgroup, *cgroup.parents):
                # A container mounts only part of the path, and `max` means that there is no limit.
                with suppress(OSError, ValueError):
                    yield _read_cgroup_available_bytes(
                        CGROUP_MOUNT_PATH / controllers / ancestor, layout
                    )


def _list_slurm_available_bytes() -> Iterator[int]:
    """Yield the available bytes under each Slurm memory limit; `--mem=0` means no limit.

    Slurm may enforce a job's limit by polling, without a cgroup.
    """

    def read_slurm_variable(name: str) -> int:
        return int(os.environ.get(f"SLURM_{name}") or 0)

    limits_mib = (
        read_slurm_variable("MEM_PER_NODE"),
        read_slurm_variable("MEM_PER_CPU") * read_slurm_variable("CPUS_ON_NODE"),
        read_slurm_variable("MEM_PER_GPU") * read_slurm_variable("GPUS_ON_NODE"),
    )
    return (
        limit_mib * MEBIBYTE - psutil.Process().memory_info().rss
        for limit_mib in limits_mib
        if limit_mib
    )


def get_available_memory() -> int:
    """Return the bytes that this process and its children can still allocate."""
    host_bytes = psutil.virtual_memory().available
    return max(
        0, min([host_bytes, *_list_cgroup_available_bytes(), *_list_slurm_available_bytes()])
    )
