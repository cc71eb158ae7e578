"""One aarch64 wheel serves every Pi: nothing newer than ARMv8.0 runs unless the CPU was asked first."""

import os
import re
import subprocess
from pathlib import Path

import pineon
import pytest

pytestmark = pytest.mark.host

WIDE_KERNEL = re.compile(r"pineon::neon_(dot|fp16)::")
# These run only if getauxval says that they can: libgcc's atomics, and the cache's checksum.
GUARDED = re.compile(r"__aarch64_(cas|swp|ld[a-z]+)\d+_|.*::by_crc_instruction")


def binutil(name, *arguments, **options):
    return subprocess.run([f"aarch64-linux-gnu-{name}", *arguments], capture_output=True, text=True, **options)


@pytest.fixture(scope="module")
def extension():
    in_tree = next(Path(pineon.__file__).parent.glob("_native.*aarch64*.so"), None)
    path = os.environ.get("PINEON_AARCH64_EXTENSION", in_tree)
    if not path or " t " not in binutil("nm", path).stdout:
        pytest.skip("no aarch64 build with symbols; `./dev test --no-docker` makes one")
    return path


@pytest.fixture(scope="module")
def functions(extension):
    """(name, instructions) for each function."""
    listing = binutil("objdump", "--disassemble", "--demangle", "--no-show-raw-insn", extension, check=True).stdout
    bodies = re.findall(r"(?m)^[0-9a-f]+ <(.+)>:\n((?:.+\n)+)", listing)
    return [(name, re.findall(r"(?m)^ *[0-9a-f]+:\t(.+)$", body)) for name, body in bodies]


def beyond_armv8(instructions):
    """The assembler is the judge, so no extension can be forgotten. Branches and addresses cannot be reassembled."""
    lines = sorted({line for line in instructions if "<" not in line})
    source = "\n".join(lines) + "\n"
    errors = binutil("as", "-march=armv8-a", "-o", os.devnull, input=source).stderr
    return {lines[int(number) - 1] for number in re.findall(r":(\d+): Error", errors)}


def test_the_judge_knows_each_extension():
    old = ["fmla v0.4s, v1.4s, v2.4s", "fcvtl v0.4s, v1.4h", "ldaxr w0, [x1]"]
    new = ["sdot v0.4s, v1.16b, v2.16b", "fadd h0, h1, h2", "ldadd w0, w1, [x2]", "sqrdmlah v0.4s, v1.4s, v2.4s"]
    assert beyond_armv8(old + new) == set(new)


def test_only_the_wider_kernels_hold_newer_instructions(functions):
    newer = beyond_armv8(line for _, lines in functions for line in lines)
    assert {"sdot", "fmla"} <= {line.split()[0] for line in newer}
    strays = {
        name: min(found)
        for name, lines in functions
        if (found := newer.intersection(lines)) and not WIDE_KERNEL.search(name) and not GUARDED.match(name)
    }
    assert not strays


def test_the_wider_kernels_are_reached_only_through_the_table(functions):
    callers = {
        name
        for name, lines in functions
        if not WIDE_KERNEL.search(name)
        and any(line.split()[0] in ("b", "bl") and WIDE_KERNEL.search(line) for line in lines)
    }
    assert not callers


HOT_TILES = {
    "float GEMM": r"neon\w*::.*tiles<[468], ",
    "float depthwise": r"neon\w*::.*Slider<",
    "8-bit GEMM": r"neon\w*::.*sweep<",
}


@pytest.mark.parametrize("kind", HOT_TILES)
def test_the_hot_tiles_keep_their_sums_in_registers(functions, kind):
    """GCC spills without a word. A few stores are a tile's constants, or the sums that go to a rare ending."""
    tiles = {name: lines for name, lines in functions if re.search(HOT_TILES[kind], name)}
    stores = {name: sum(bool(re.match(r"st[rp]\tq.*\[sp", line)) for line in lines) for name, lines in tiles.items()}
    assert tiles
    assert not {name: count for name, count in stores.items() if count > 12}
