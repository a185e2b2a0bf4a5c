"""Input past a stated limit is refused by a process that has too little memory to take it in."""

import struct
import subprocess
import sys
import zlib

import pytest

# 700 MB more address space than the imports took, and 20 s of CPU time.
CAPPED = """
import resource, sys
from pathlib import Path
import mopt_ros.files.flight as flight
from mopt_ros.errors import InputError

used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 700_000_000,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
for name in sys.argv[1:]:
    try:
        read = flight.read_prompt_rows if name.endswith(".csv") else flight.read_photo
        print("read", bool(read(Path(name))))
    except InputError as error:
        print(error)
"""


def png_header(width, height):
    def chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    size = chunk(b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + size + chunk(b"IDAT" + zlib.compress(bytes(99))) + chunk(b"IEND")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_each_limit_is_named_and_real_use_lies_within_it(tmp_path):
    header = b"id,file,x,y\n"
    cases = {
        "wide.png": (png_header(16_385, 100), 0, "the limit is 16384 pixels a side"),
        "large.png": (png_header(13_000, 13_000), 0, "and 160 megapixels"),
        "bomb.png": (png_header(100_000, 100_000), 0, "more pixels than the limit"),
        "padded.png": (png_header(100, 100), 2 * 10**9, "limit of 1000 MB"),
        "video.jpg": (b"\0\0\0 ftypmp42", 4 * 10**9, "not a picture"),
        "large.csv": (header, 4 * 10**9, "limit of 100 MB"),
        "long.csv": (header + b"1,a,2,3\n" * 1_100_000, 0, "limit of 1,000,000 rows"),
        "cells.csv": (header + b"1," * 21_000_000, 0, "limit of 20,000,000 cells"),
        "wide.csv": (b"a," * 1_000_000, 0, "too many cells"),
        "text.csv": (header + b"1,a," + b"9" * 200_000, 0, "field limit"),
        "hour.csv": (header + b"17,frames/000123.jpg,640.5,360.5\n" * 108_000, 0, "read True"),
    }
    for name, (data, size, _) in cases.items():
        with (tmp_path / name).open("wb") as file:
            file.write(data)
            file.truncate(size or None)
    command = [sys.executable, "-c", CAPPED, *(str(tmp_path / name) for name in cases)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    for name in cases:
        (tmp_path / name).unlink()
    assert done.returncode == 0, done.stderr
    for line, (_, _, expected) in zip(done.stdout.splitlines(), cases.values(), strict=True):
        assert expected in line
