import numpy as np
import pytest
from pineon._native import checksum


def crc32c(crc, data):
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc


def test_the_definition_is_castagnolis():
    assert crc32c(0xFFFFFFFF, b"123456789") ^ 0xFFFFFFFF == 0xE3069283


@pytest.mark.parametrize("size", [0, 1, 7, 8, 31, 32, 33, 64, 1001])
def test_four_lanes_take_eight_bytes_each_in_turn(size):
    data = np.random.default_rng(size).integers(0, 256, size + 1, np.uint8)[1:]  # not aligned
    words = np.append(data, np.zeros(32 - size % 32, np.uint8)).reshape(-1, 4, 8)
    lanes = [crc32c(0xFFFFFFFF, words[:, lane].tobytes()) for lane in range(4)]
    assert checksum(data) == crc32c(0xFFFFFFFF, np.array([size, *lanes], "<u8").tobytes()) ^ 0xFFFFFFFF
