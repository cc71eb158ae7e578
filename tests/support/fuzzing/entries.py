"""Changes to a cache entry, with its checksums repaired so that they reach what lies behind those."""

import copy
import functools
import shutil
import struct
import tempfile
from pathlib import Path

import numpy as np
from pineon._native import Data, checksum

from support.fuzzing.mutations import FLOATS, WIDE_INTEGERS, WORDS
from support.fuzzing.trial import attempt

NONE, INTEGER, REAL, TEXT, BYTES, LIST, SLOT, REAL_SLOT, DTYPE, TYPE, ENTRY, ARRAY, DATA = range(13)  # `data.hpp`


def _read_number(stream):
    number = shift = 0
    while (byte := next(stream)) >= 0x80:
        number, shift = number | (byte & 0x7F) << shift, shift + 7
    return number | byte << shift


def _read(stream):
    """A value as a list of its tag and its contents: a number, bytes, or other values."""
    tag = next(stream)
    if tag in (LIST, TYPE, ARRAY):
        return [tag, [_read(stream) for _ in range(_read_number(stream) if tag == LIST else 2)]]
    if tag == DATA:
        return [tag, [_read(iter(_read(stream)[1])), _read(stream)]]
    if tag in (REAL, TEXT, BYTES):
        return [tag, bytes(next(stream) for _ in range(8 if tag == REAL else _read_number(stream)))]
    return [tag, None if tag == NONE else _read_number(stream)]


def _number(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _number(number >> 7)


def _written(value):
    tag, contents = value
    if tag == DATA:
        contents = [[BYTES, _written(contents[0])], contents[1]]
    if tag in (LIST, TYPE, ARRAY, DATA):
        return bytes([tag]) + _number(len(contents)) * (tag == LIST) + b"".join(map(_written, contents))
    if tag in (REAL, TEXT, BYTES):
        return bytes([tag]) + _number(len(contents)) * (tag != REAL) + contents
    return bytes([tag]) + (b"" if tag == NONE else _number(contents))


def _all_in(value):
    found = [value]
    for tag, contents in found:
        if tag in (LIST, TYPE, ARRAY, DATA):
            found += contents
    return found


def _mutate(value, others, random):
    tag, contents = value
    alike = [other for other in others if other[0] == tag]
    if random.random() < 0.25 or tag in (NONE, TYPE, ARRAY, DATA):
        value[:] = copy.deepcopy(random.choice(random.choice([alike, alike, others])))
    elif tag == INTEGER:
        own = contents >> 1 ^ -(contents & 1)
        number = random.choice([own + 1, own - 1, own * 2, own // 2, own + 4, *random.sample(WIDE_INTEGERS, 5)])
        value[1] = (number << 1 ^ number >> 63) % 2**64
    elif tag == REAL:
        value[1] = struct.pack("<d", random.choice(FLOATS))
    elif tag in (TEXT, BYTES):
        value[1] = random.choice([random.choice(alike)[1], random.choice(WORDS), contents[:-1], contents + b"\0"])
    elif tag != LIST:
        value[1] = random.choice([0, contents + 1, max(contents - 1, 0), random.randrange(16), 2**31])
    elif contents and random.random() < 0.5:
        del contents[random.randrange(len(contents))]
    elif random.random() < 0.5:
        random.shuffle(contents)
    else:
        contents.append(copy.deepcopy(random.choice(contents or others)))


def _checksum(data):
    return checksum(np.frombuffer(data, np.uint8))


@functools.cache
def _sound_entry(model):
    """Its folder's name and its files, or None if the model leaves none."""
    with tempfile.TemporaryDirectory() as cache:
        attempt(model, cache=cache)
        for folder in Path(cache).iterdir():
            return folder.name, {file.name: file.read_bytes() for file in folder.iterdir()}
    return None


def _mutated(files, random):
    files = {name: bytearray(data) for name, data in files.items()}
    (_, contents), (_, rows) = _read(iter(files["index"][4:]))[1]
    contents = _read(iter(contents))
    table = [[each if tag == TEXT else each >> 1 for tag, each in row] for _, row in rows]
    filled = [row for row in table if row[3]]
    for _ in range(random.choice([1, 1, 1, 2, 3])):
        choice = random.random()
        if filled and choice < 0.1:
            file, offset, _, size, _ = random.choice(filled)
            for at in random.choices(range(offset, offset + size), k=random.choice([1, 4, 64])) if size else ():
                files[file.decode()][at] = random.choice([0, 0x7F, 0x80, 0xFF, random.randrange(256)])
        elif filled and choice < 0.15:
            row = random.choice(filled)
            row[3:] = random.choice(
                [(row[3] // 2, row[4]), (max(row[3] - 4, 0), row[4]), (row[3], random.choice(table)[4])]
            )
        else:
            _key, programs, *_ = contents[1]
            values = _all_in(programs) if choice < 0.8 else _all_in(contents)[2:]
            _mutate(random.choice(values), values, random)
    places = [
        (file.decode(), offset, _checksum(files[file.decode()][offset : offset + size]), size, format.decode())
        for file, offset, _, size, format in table
    ]
    index = Data((_written(contents), places)).bytes
    return files | {"index": _checksum(index).to_bytes(4, "little") + index}


def attempt_entry(model, cache, random):
    """As `attempt`, with a changed entry for the model's bytes in the folder `cache`."""
    if (sound := _sound_entry(model)) is None:
        return "refused"
    name, files = sound
    shutil.rmtree(cache, ignore_errors=True)
    (cache / name).mkdir(0o700, parents=True)
    for file, data in _mutated(files, random).items():
        (cache / name / file).touch(0o600)
        (cache / name / file).write_bytes(data)
    return attempt(model, cache=cache, uses_all=True)
