"""Writes that meet a kill or a full disk."""

import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import numpy as np
import pytest

from mopt_ros.core.atomic import exclusive, replacing, temporary_folder, write_npy


@contextmanager
def writer(context, folder):
    """A process in the middle of a write, which is killed when the block ends."""
    script = f"""if True:
        import pathlib, sys
        from mopt_ros.core.atomic import *
        folder = pathlib.Path(sys.argv[1])
        with {context} as path:
            (path / "big" if path.is_dir() else path).write_text("half")
            print(flush=True)
            input()
    """
    command = [sys.executable, "-c", script, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        yield
        process.kill()


def texts(folder):
    return sorted(filter(None, (path.read_text() for path in folder.rglob("*") if path.is_file())))


@pytest.mark.parametrize("context", ["replacing(folder / 'other')", "temporary_folder(folder)"])
def test_a_write_clears_away_a_killed_writers_files_and_spares_a_live_ones(tmp_path, context):
    with writer(context, tmp_path):
        with replacing(tmp_path / "result") as partial:
            partial.write_text("new")
        assert texts(tmp_path) == ["half", "new"]
    with temporary_folder(tmp_path) as folder:
        assert not any(folder.iterdir())
    assert list(tmp_path.iterdir()) == [tmp_path / "result"]


def test_holders_of_a_lock_take_turns_and_leave_no_file(tmp_path):
    events = []

    def work():
        for _ in range(5):
            with exclusive(tmp_path / "result"):
                events.append("in")
                time.sleep(0.001)
                events.append("out")

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert events == ["in", "out"] * 20
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("dtype", ["int8", [("image", "u1", (2, 3)), ("size", "f4")]])
def test_an_array_is_written_in_chunks(tmp_path, dtype):
    values = np.arange(35).reshape(7, 5).astype(dtype)
    write_npy(tmp_path / "a.npy", values.shape, values.dtype, [values[:4], values[4:]])
    with pytest.raises(ValueError, match="do not add up"):
        write_npy(tmp_path / "a.npy", values.shape, values.dtype, [values[:4]])
    assert (np.load(tmp_path / "a.npy", mmap_mode="r") == values).all()


@pytest.mark.parametrize(("mount", "fault"), [("size=64k", "No space left"), ("ro", "Read-only")])
def test_a_disk_that_cannot_take_an_array_is_named_before_any_work(tmp_path, mount, fault):
    script = """if True:
        import pathlib, sys, numpy
        from mopt_ros.core.atomic import InputError, write_npy
        folder, chunks = pathlib.Path(sys.argv[1]), map(sys.exit, ["computed a chunk"])
        try:
            write_npy(folder / "a.npy", (10**6,), numpy.dtype("int8"), chunks)
        except InputError as error:
            print(error, list(folder.iterdir()))
    """
    private = ["unshare", "-rm", "sh", "-c", f'mount -t tmpfs -o {mount} none "$0" && exec "$@"']
    if subprocess.run([*private, tmp_path, "true"], check=False).returncode:
        pytest.skip("cannot mount a private tmpfs")
    command = [*private, tmp_path, sys.executable, "-c", script, tmp_path]
    printed = subprocess.check_output(command, text=True)
    assert fault in printed
    assert printed.endswith(" []\n")
