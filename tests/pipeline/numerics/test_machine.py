import os

import pytest

from panelgrove.numerics import machine

GIGABYTE = 1 << 30


@pytest.fixture
def limited(tmp_path, monkeypatch):
    """The cores and memory of a machine with 64 cores, under these files and variables."""

    def under(membership="", files=(), **variables):
        (tmp_path / "membership").write_text(membership)
        for name, text in dict(files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        monkeypatch.setattr(os, "environ", variables)
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
        monkeypatch.setattr(machine, "_GROUPS", tmp_path)
        monkeypatch.setattr(machine, "_MEMBERSHIP", tmp_path / "membership")
        return machine.cores.__wrapped__(), machine.memory()

    return under


def test_the_tightest_group_above_the_process_counts(limited):
    files = {
        "job/memory.max": GIGABYTE,
        "job/step/memory.max": "max",
        "job/cpu.max": "max 100000",
        "job/step/cpu.max": "250000 100000",
    }
    assert limited("0::/job/step\n", files) == (3, GIGABYTE)


def test_control_groups_of_version_1(limited):
    files = {
        "memory/memory.limit_in_bytes": GIGABYTE,
        "cpu/box/cpu.cfs_quota_us": 400_000,
        "cpu/box/cpu.cfs_period_us": 100_000,
        "cpu/cpu.cfs_quota_us": -1,
        "cpu/cpu.cfs_period_us": 100_000,
    }
    assert limited("4:memory:/box\n3:cpu,cpuacct:/box\n", files) == (4, GIGABYTE)


def test_slurm(limited):
    assert limited(SLURM_CPUS_PER_TASK="8", SLURM_MEM_PER_NODE="1024") == (8, GIGABYTE)
    assert limited(SLURM_CPUS_ON_NODE="4", SLURM_MEM_PER_CPU="256") == (64, GIGABYTE)
    assert limited(SLURM_MEM_PER_NODE="0")[1] > GIGABYTE
