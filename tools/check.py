"""Runs the linters, and pytest on this machine's build and on the cross-compiled wheels under QEMU."""

from __future__ import annotations

import argparse
from functools import partial
from pathlib import Path

from tools import docker, host, jobs, lint, on_board, provision, sanitizers, targets, wheels
from tools.jobs import Job
from tools.resuming import resumable
from tools.shell import BUILD, Failure, run
from tools.targets import BOOKWORM_64, TARGETS, Target

_USUAL = ("lint", "native", "arm")
_PARTS = (*_USUAL, "sanitizers", "on-board")
_RTSP_SERVER = "python3-gi", "gir1.2-gst-rtsp-server-1.0", "gstreamer1.0-plugins-base", "gstreamer1.0-plugins-good"


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Arguments after -- go to pytest: ./dev test native -- -k conv2d -x"
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"only these, of {', '.join(_PARTS)}")
    parser.add_argument("--all", action="store_true", help="add the slow tests, the sanitizers, every wheel and CPU")
    parser.add_argument("--resume", action="store_true", help="skip what a run with --resume passed on these sources")
    parser.add_argument("--no-oracles", action="store_true", help="leave .venv and build/references as they are")
    parser.add_argument("--no-docker", action="store_true", help="use QEMU directly even where Docker answers")


def _matrix(everything: bool) -> dict[Target, tuple[str, ...]]:
    if everything:
        return {target: target.arch.cpus for target in TARGETS.values()}
    return {BOOKWORM_64: ("cortex-a53", "cortex-a76")}


def _install(target: Target) -> str:
    wheel = wheels.manylinux(target)
    targets.install(target, wheel)
    return f"{wheel.name}: {wheel.stat().st_size / 1e6:.2f} MB"


def _pytest_arguments(options: argparse.Namespace, slow: bool) -> list[str]:
    """A test that hangs ends the run with its stack, unless the slow ones are on."""
    patience = ["-o", "faulthandler_timeout=600", "-o", "faulthandler_exit_on_timeout=true"]
    return [*(["--all"] if slow else patience), *options.rest]


def _emulated(target: Target, cpu: str, options: argparse.Namespace) -> str:
    arguments = ["-m", "not host"]
    if not (options.all and cpu == target.arch.cpus[0]):
        arguments.append("--widest-isa")
    arguments += _pytest_arguments(options, slow=options.all and (target, cpu) == (BOOKWORM_64, "cortex-a76"))
    return run(*host.pytest(target.interpreter), *arguments, env={"QEMU_CPU": cpu})


def _prepare_host(everything: bool) -> str:
    """Also saves the other runtimes' answers, which the emulated runs cannot work out for themselves."""
    note = host.install_tools(everything)
    for module in ("support.references", "support.voice", "support.sherpa_files", "support.language_files"):
        run(host.BIN / "python", "-m", module, *["--all"] * everything, env={"PYTHONPATH": "tests"})
    return note


def _native(options: argparse.Namespace) -> str:
    # The tests that inspect the Arm build need its symbols, which the wheel no longer has.
    built = sorted(Path(BUILD, BOOKWORM_64.arch.machine).glob("_native.*.so"))
    environment = host.environment() | ({"PINEON_AARCH64_EXTENSION": built[0]} if built else {})
    return run(*host.pytest(host.BIN / "python"), *_pytest_arguments(options, slow=options.all), env=environment)


def main(options: argparse.Namespace) -> None:
    parts = set(options.parts or [*_USUAL, *["sanitizers"] * options.all])
    if unknown := parts - set(_PARTS):
        raise Failure(f"./dev test has no part {min(unknown)!r}; choose from {', '.join(_PARTS)}")
    provision.packages("g++", "ccache", "git", *_RTSP_SERVER)
    builds: dict[str, Job] = {}
    checks: dict[str, Job] = {}
    if "arm" in parts and not (options.all or options.no_docker) and docker.answers():
        builds["Docker image"] = docker.build_image
        checks["aarch64 in Docker"] = partial(docker.test, options.rest)
    elif "arm" in parts:
        for target, cpus in _matrix(options.all).items():
            provision.toolchain(target.arch.debian)
            builds[f"{target.name} wheel"] = partial(_install, target)
            checks |= {f"{target.name} as {cpu}": partial(_emulated, target, cpu, options) for cpu in cpus}
    if not options.no_oracles:
        builds["development tools"] = partial(_prepare_host, options.all)
    if parts & {"native", "sanitizers"}:
        builds["native wheel"] = host.install_pineon
    if "native" in parts:
        checks["native"] = partial(_native, options)
    if "sanitizers" in parts:
        checks["native under ASan and UBSan"] = partial(sanitizers.native, options.rest)
        checks["NEON under ASan and UBSan"] = sanitizers.neon
        checks["thread pool under TSan"] = sanitizers.pool
        checks["sessions under TSan"] = sanitizers.sessions
        checks["the C interface under TSan"] = sanitizers.c_interface
    if "on-board" in parts:
        checks["built by an arm64 compiler"] = partial(on_board.main, options.rest)
    if "lint" in parts:
        checks["lint"] = lint.main
    jobs.run_all(builds)
    jobs.run_all(resumable(checks, (options.all, options.rest)) if options.resume else checks)
