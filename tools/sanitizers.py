"""The tests under AddressSanitizer and UBSan, and those of threads under ThreadSanitizer."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from tools import host, targets, wheels
from tools.shell import BUILD, TOP, Word, run
from tools.targets import BOOKWORM_64

_MEMORY_CHECKS = "address,undefined"
_OPTIONS: dict[str, Word] = {
    "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1",  # Python frees little at exit
    "UBSAN_OPTIONS": "print_stacktrace=1",
}
# A report goes to the process's own stderr just before it aborts, so pytest must not have taken that.
_UNCAPTURED = "--capture=sys"
_NATIVE_STACKS, _NEON_STACKS = 20_000, 1_000


def _stacks(python: Path, count: int, environment: Mapping[str, Word]) -> str:
    paths = {"PYTHONPATH": f"{environment['PYTHONPATH']}:tests"}
    reached = run(python, "-m", "support.random_stacks", "0", str(count), env={**environment, **paths})
    return f"{count} random stacks: {reached}"


def native(pytest_arguments: list[str]) -> str:
    package = wheels.unpack(wheels.native("native-sanitized", {"PINEON_SANITIZE": _MEMORY_CHECKS}, strip=False))
    # ASan wraps `throw` as it starts, so the C++ library has to be there already.
    libraries = " ".join(run("g++", f"-print-file-name={name}") for name in ("libasan.so", "libstdc++.so"))
    environment = host.environment() | _OPTIONS
    environment |= {"PYTHONPATH": package, "LD_PRELOAD": libraries}
    python = host.BIN / "python"
    tested = run(*host.pytest(python), _UNCAPTURED, "-m", "not measures_memory", *pytest_arguments, env=environment)
    return f"{tested}\n{_stacks(python, _NATIVE_STACKS, environment)}"


def neon() -> str:
    """Every kernel again, for what guard pages cannot surround: packed weights, rings, scratch and the stack."""
    package = wheels.unpack(wheels.cross(BOOKWORM_64, strip=False, sanitize=_MEMORY_CHECKS))
    python = targets.environment(BOOKWORM_64, "sanitized")
    guest: dict[str, Word] = {"PYTHONPATH": package, "QEMU_CPU": "cortex-a76"}
    guest["QEMU_SET_ENV"] = "LD_PRELOAD=libasan.so.8 libstdc++.so.6"
    tests = "-m", "not host", "tests/kernels/test_guard_pages.py"
    tested = run(*host.pytest(python), _UNCAPTURED, *tests, env=_OPTIONS | guest)
    return f"{tested}\n{_stacks(python, _NEON_STACKS, _OPTIONS | guest)}"


def pool() -> str:
    program = BUILD / "pool_stress"
    BUILD.mkdir(exist_ok=True)
    folders = "base", "cpu", "operators", "plans"
    sources = [TOP / "tests/runtime/pool_stress.cpp"]
    sources += [path for folder in folders for path in sorted(TOP.glob(f"src/cpp/{folder}/*.cpp"))]
    run("g++", "-std=c++20", "-O1", "-g1", "-fsanitize=thread", "-Iinclude", "-Isrc/cpp", *sources, "-o", program)
    # ThreadSanitizer's shadow memory can collide with the wide address randomisation of recent kernels.
    return run("setarch", "--addr-no-randomize", program, env={"TSAN_OPTIONS": "halt_on_error=1"})


def c_interface() -> str:
    """ONNX Runtime's, from threads that Python did not start."""
    package = wheels.unpack(wheels.native("native-threads", {"PINEON_SANITIZE": "thread"}, strip=False))
    libraries = " ".join(run("g++", f"-print-file-name={name}") for name in ("libtsan.so", "libstdc++.so"))
    environment = host.environment() | {"PYTHONPATH": package, "TSAN_OPTIONS": "halt_on_error=1"}
    python = "setarch", "--addr-no-randomize", "env", f"LD_PRELOAD={libraries}", *host.pytest(host.BIN / "python")
    tests = "tests/compat/test_onnxruntime_c_interface.py", "-k", "not original"
    return run(*python, _UNCAPTURED, *tests, env=environment)


def sessions() -> str:
    environment = host.environment() | {"PINEON_SANITIZE": "thread", "TSAN_OPTIONS": "halt_on_error=1"}
    tests = "--all", "tests/cache/test_without_python.py", "-k", "silero or micro_ or selfie or branches_and_loops"
    return run("setarch", "--addr-no-randomize", *host.pytest(host.BIN / "python"), *tests, env=environment)
