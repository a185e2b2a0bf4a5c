"""Saves the fixes of a long run, also when it is interrupted or fails."""

from __future__ import annotations

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Any, TextIO, cast

from mopt_ros.cli.options import print_summary
from mopt_ros.errors import InputError

if TYPE_CHECKING:
    from mopt_ros.replay.fix_table import FixTable


@contextmanager
def saving_fixes(
    output: Path, results: FixTable, free_space: Callable[[], None] | None = None
) -> Iterator[None]:
    """Writes `results` when the block ends, however it ends.

    Within it, SIGTERM and SIGHUP act as Ctrl-C. `free_space` deletes a less important output,
    and is called if the fixes cannot be written.
    """
    from mopt_ros.files.results import write_fixes

    def save(cause: str = "") -> None:
        path, rows = output, results.partial_rows(cause) if cause else results.rows()
        if cause and output.exists():  # It may hold an earlier, complete run.
            path = output.with_suffix(f".partial{output.suffix}")
        try:
            write_fixes(path, rows)
        except InputError:
            if free_space is None:
                raise
            free_space()
            write_fixes(path, rows)
        print_summary(path, rows)
        if cause:
            print(f"mopt: {path} is incomplete: {cause}", file=sys.stderr)

    _require_writable(output)
    # The outer handler keeps a second Ctrl-C from interrupting the write.
    with redirect_stderr(cast(TextIO, _BestEffortStream(sys.stderr))), _on_stop(lambda *_: None):
        try:
            with _on_stop(signal.default_int_handler):
                yield
        except (KeyboardInterrupt, Exception) as error:
            if any(fix.position for fix in list(results.fixes.values())):
                interrupted = isinstance(error, KeyboardInterrupt)
                save("the run was interrupted" if interrupted else "the run failed")
            raise
        save()


def _require_writable(output: Path) -> None:
    """Finds a read-only folder or a full disk before the work, and not after it."""
    try:
        target = output.resolve()
        if target.exists() and not target.is_file():
            raise InputError(f"cannot write {output}: it is not a plain file")
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryFile(dir=target.parent) as probe:
            probe.write(b"\0")
    except OSError as error:
        raise InputError(f"cannot write {output}: {error.strerror}") from error


@contextmanager
def _on_stop(handler: Callable[..., None]) -> Iterator[None]:
    with ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
                stack.callback(signal.signal, number, signal.signal(number, handler))
        yield


class _BestEffortStream:
    """A text stream that drops what it cannot write, so that a closed pipe ends no run."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> None:
        with suppress(OSError):
            self._stream.write(text)

    def flush(self) -> None:
        with suppress(OSError):
            self._stream.flush()
