"""The extension that is being tested, as a file."""

import struct
from pathlib import Path

from pineon import _native

PI5_PAGE = 16384
PT_LOAD = 1


def loaded_segments(elf):
    """(file offset, address, alignment) of each."""
    if elf[4] == 2:
        (table,), (size, count), layout = (
            struct.unpack_from("<Q", elf, 32),
            struct.unpack_from("<HH", elf, 54),
            "<I4xQQ24xQ",
        )
    else:
        (table,), (size, count), layout = (
            struct.unpack_from("<I", elf, 28),
            struct.unpack_from("<HH", elf, 42),
            "<III16xI",
        )
    headers = [struct.unpack_from(layout, elf, table + n * size) for n in range(count)]
    return [header[1:] for header in headers if header[0] == PT_LOAD]


def test_segments_load_on_16_kib_pages():
    segments = loaded_segments(Path(_native.__file__).read_bytes())
    assert len(segments) >= 2
    for offset, address, alignment in segments:
        assert alignment % PI5_PAGE == 0
        assert (address - offset) % PI5_PAGE == 0
