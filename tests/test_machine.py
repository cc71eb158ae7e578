"""The CPU's description, the default thread count, and the pool's manners."""

import os
import subprocess
import sys

import pineon
import pytest
from pineon.machine import cgroup_quotas


def child(script, **environment):
    return subprocess.run(
        [sys.executable, "-c", script], env={**os.environ, **environment}, capture_output=True, text=True
    )


def quotas(root, files):
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    return set(cgroup_quotas(str(root)))


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, set()),
        ({"sys/fs/cgroup/cpu.max": "max 100000\n"}, set()),
        ({"sys/fs/cgroup/cpu.max": "150000 100000\n"}, {2}),
        ({"sys/fs/cgroup/cpu.max": "nonsense", "proc/self/cgroup": "\x00"}, set()),
        ({"proc/self/cgroup": "0::/a/b\n", "sys/fs/cgroup/a/cpu.max": "50000 100000\n"}, {1}),
        ({"sys/fs/cgroup/cpu/cpu.cfs_quota_us": "300000\n", "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n"}, {3}),
        ({"sys/fs/cgroup/cpu/cpu.cfs_quota_us": "-1\n", "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n"}, set()),
    ],
)
def test_cgroup_quota(tmp_path, files, expected):
    assert quotas(tmp_path, files) == expected


def test_default_threads_follow_the_affinity(monkeypatch):
    monkeypatch.delenv("PINEON_NUM_THREADS", raising=False)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {5})
    assert pineon.cpu_info().threads == 1


def test_the_environment_sets_the_default_threads(monkeypatch):
    monkeypatch.setenv("PINEON_NUM_THREADS", "7")
    assert pineon.cpu_info().threads == 7
    for bad in ("0", "-1", "many", "2.5"):
        monkeypatch.setenv("PINEON_NUM_THREADS", bad)
        with pytest.raises(pineon.ArgumentError, match=f"PINEON_NUM_THREADS.*'{bad}'"):
            pineon.cpu_info()


def test_the_environment_lowers_the_instruction_set_and_never_raises_it():
    script = "import pineon; print(pineon.cpu_info().isa)"
    assert child(script, PINEON_ISA="Scalar").stdout == "scalar\n"
    assert child(script, PINEON_ISA="neon-v8.2").stdout == pineon._native.detected_cpu()[0] + "\n"
    assert "PINEON_ISA must be one of" in child(script, PINEON_ISA="avx").stderr


@pytest.mark.host
def test_idle_workers_sleep():
    script = """
import glob, os, time, numpy as np, pineon
before = set(glob.glob("/proc/self/task/*/stat"))
pineon.conv2d(np.ones((1, 64, 64, 32), "f4"), np.ones((32, 1, 1, 32), "f4"), threads=4)
workers = set(glob.glob("/proc/self/task/*/stat")) - before
for _ in range(1000):
    states = [open(path).read().rpartition(") ")[2][0] for path in workers]
    if "R" not in states:
        break
    time.sleep(0.01)
print(*states)
"""
    assert child(script).stdout == "S S S\n"
