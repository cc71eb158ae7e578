"""The CPU's description, the default thread count, and the pool's manners."""

import os
import subprocess
import sys

import pineon
import pytest
from pineon.machine import cgroup_memory_limits, cgroup_quotas
from support.networks import Network


def child(script, **environment):
    return subprocess.run(
        [sys.executable, "-c", script], env={**os.environ, **environment}, capture_output=True, text=True
    )


def written(root, files):
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    return str(root)


def version_1(folder, quota):
    return {f"sys/fs/cgroup/{folder}/cpu.cfs_{name}_us": text for name, text in [("quota", quota), ("period", "100")]}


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
        ({"proc/self/cgroup": "4:memory:/jobs\n3:cpu,cpuacct:/\n", **version_1("cpu/jobs", "100")}, set()),
        ({"proc/self/cgroup": "3:cpu,cpuacct:/jobs\n", **version_1("cpu,cpuacct/jobs", "200")}, {2}),
        ({"proc/self/cgroup": "5:cpuset:/jobs\n3:cpu:/\n0::/jobs\n", **version_1("cpu/jobs", "100")}, set()),
    ],
)
def test_cgroup_quota(tmp_path, files, expected):
    assert set(cgroup_quotas(written(tmp_path, files))) == expected


def test_cgroup_memory(tmp_path):
    files = {"a/memory.max": "5000", "a/b/memory.max": "max", "memory/c/memory.limit_in_bytes": "7000"}
    files = {f"sys/fs/cgroup/{path}": text for path, text in (files | {"memory/a/memory.limit_in_bytes": "9"}).items()}
    root = written(tmp_path, files | {"proc/self/cgroup": "4:memory:/c\n0::/a/b\n"})
    assert set(cgroup_memory_limits(root)) == {5000, 7000}


@pytest.mark.parametrize(("usable", "fits"), [(1 << 29, False), (1 << 31, True)])
def test_the_default_memory_limit_follows_the_machine(monkeypatch, usable, fits):
    monkeypatch.setattr("pineon.machine._shared_memory", lambda: usable)
    net = Network()
    outputs = net.Relu(net.input(1)), net.Neg("x0")  # two, since a 32-bit process takes no tensor as large as both
    model, shapes = net.model(*outputs, shapes=[(None,)]), {"x0": (150_000_000,)}  # 1.2 GB, which is only planned
    if fits:
        assert model.output_types(shapes)
    else:
        with pytest.raises(pineon.LimitError, match="limit of 402,653,184"):
            model.output_types(shapes)


@pytest.mark.host
@pytest.mark.measures_memory
def test_usable_memory_follows_the_processs_own_limit():
    script = (
        "import resource as r, pineon.machine as m; r.setrlimit(r.RLIMIT_AS, (2**30,) * 2); print(m.usable_memory())"
    )
    assert child(script).stdout == f"{2**30}\n"


@pytest.mark.parametrize("first_big", [0, 4])
def test_mixed_cores_are_tuned_for_the_big_ones(tmp_path, first_big):
    big = range(first_big, first_big + 4)
    parts = [
        f"processor\t: {n}\nCPU implementer\t: 0x41\nCPU part\t: {'0xd0b' if n in big else '0xd05'}\n\n"
        for n in range(8)
    ]
    files = {"proc/cpuinfo": "".join(parts)}
    little = [n for n in range(8) if n not in big]
    assert pineon._native.survey_cores(written(tmp_path, files)) == (
        "cortex-a76",
        (64 << 10, 512 << 10, 2 << 20),
        little,
    )
    for n in range(8):
        caches = [
            (1, "Data", 64),
            (1, "Instruction", 16),
            (2, "Unified", 256 if n in big else 128),
            (3, "Unified", 3072),
        ]
        for index, (level, kind, size) in enumerate(caches):
            folder = f"sys/devices/system/cpu/cpu{n}/cache/index{index}"
            files |= {f"{folder}/level": str(level), f"{folder}/type": kind, f"{folder}/size": f"{size}K"}
    assert pineon._native.survey_cores(written(tmp_path, files))[1] == (64 << 10, 256 << 10, 3 << 20)
    files |= {name.replace("level", "shared_cpu_list"): "4-7" for name in files if name.endswith("index2/level")}
    assert pineon._native.survey_cores(written(tmp_path, files))[1] == (64 << 10, 0, 256 << 10)


@pytest.mark.parametrize(("allowed", "threads"), [(range(8), 4), (range(3), 3), (range(2, 6), 2)])
def test_default_threads_are_the_big_cores(monkeypatch, allowed, threads):
    monkeypatch.delenv("PINEON_NUM_THREADS", raising=False)
    monkeypatch.setattr("pineon.machine._quota", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(allowed))
    monkeypatch.setattr(pineon._native, "little_cores", lambda: [0, 1, 2, 3])
    assert pineon.cpu_info().threads == threads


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
