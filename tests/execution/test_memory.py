"""The available memory respects cgroup and Slurm limits, which these tests simulate."""

import os
from types import SimpleNamespace

import pytest

from builders.execution import memory
from builders.execution.memory import get_available_memory

GIB = 1 << 30
HOST_AVAILABLE_BYTES, PROCESS_RSS_BYTES = 512 * GIB, GIB


@pytest.fixture(autouse=True)
def large_host(tmp_path, monkeypatch):
    process = SimpleNamespace(memory_info=lambda: SimpleNamespace(rss=PROCESS_RSS_BYTES))
    monkeypatch.setattr(
        "psutil.virtual_memory", lambda: SimpleNamespace(available=HOST_AVAILABLE_BYTES)
    )
    monkeypatch.setattr("psutil.Process", lambda: process)
    monkeypatch.setattr(memory, "CGROUP_MEMBERSHIP_PATH", tmp_path / "membership")
    monkeypatch.setattr(memory, "CGROUP_MOUNT_PATH", tmp_path / "mount")
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)


def write_cgroup(path, version, limit):
    """Create a cgroup of `version` at `path` with `limit`, using 3 GiB (2 GiB of page cache)."""
    file_names, prefix = {
        1: (("memory.limit_in_bytes", "memory.usage_in_bytes"), "total_"),
        2: (("memory.max", "memory.current"), ""),
    }[version]
    directory = memory.CGROUP_MOUNT_PATH / path
    directory.mkdir(parents=True, exist_ok=True)
    for name, value in zip(file_names, (limit, 3 * GIB), strict=True):
        (directory / name).write_text(f"{value}\n")
    statistics = f"{prefix}active_file {GIB}\n{prefix}inactive_file {GIB}\n"
    (directory / "memory.stat").write_text(statistics)


@pytest.mark.parametrize(
    ("membership", "version", "limits", "expected"),
    [
        ("0::/", 2, {"": 8 * GIB}, 7 * GIB),
        (
            "0::/job/step/task",
            2,
            {"job": 8 * GIB, "job/step": 16 * GIB, "job/step/task": "max"},
            7 * GIB,
        ),
        ("0::/user", 2, {"user": "max"}, HOST_AVAILABLE_BYTES),
        ("5:cpu,cpuacct:/docker/a\n4:memory:/docker/a\n0::/", 1, {"memory": 8 * GIB}, 7 * GIB),
        (
            "4:memory:/job/step",
            1,
            {"memory/job": 8 * GIB, "memory/job/step": 2**63 - 4096},
            7 * GIB,
        ),
        ("4:memory:/", 1, {"memory": 2**63 - 4096}, HOST_AVAILABLE_BYTES),
    ],
    ids=["v2 container", "v2 job", "v2 no limit", "v1 container", "v1 job", "v1 no limit"],
)
def test_lowest_cgroup_limit_applies(membership, version, limits, expected):
    memory.CGROUP_MEMBERSHIP_PATH.write_text(f"{membership}\n")
    for path, limit in limits.items():
        write_cgroup(path, version, limit)
    assert get_available_memory() == expected


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, HOST_AVAILABLE_BYTES),
        ({"MEM_PER_NODE": "0"}, HOST_AVAILABLE_BYTES),
        ({"MEM_PER_NODE": "8192"}, 7 * GIB),
        ({"MEM_PER_CPU": "2048", "CPUS_ON_NODE": "4"}, 7 * GIB),
        ({"MEM_PER_GPU": "4096", "GPUS_ON_NODE": "2"}, 7 * GIB),
    ],
)
def test_slurm_limit_applies_without_a_cgroup(monkeypatch, variables, expected):
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert get_available_memory() == expected
