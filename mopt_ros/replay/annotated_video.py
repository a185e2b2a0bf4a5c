"""A replay's optional video, whose failure must never cost the fixes."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path

from mopt_ros.core.atomic import replacing
from mopt_ros.errors import InputError
from mopt_ros.files.overlay import draw_objects
from mopt_ros.locate import Frame
from mopt_ros.replay.video_writer import VideoWriter
from mopt_ros.track import Update


class AnnotatedVideo:
    """Draws the objects into each frame, in a temporary file. Only `commit` reports a failure."""

    def __init__(self, path: Path) -> None:
        self._path, self._failure = path, ""
        self._stack = ExitStack()
        self._writer = VideoWriter(self._stack.enter_context(replacing(path)))
        self._stack.callback(self._writer.close)

    def add(self, time_s: float, frame: Frame, updates: list[Update]) -> None:
        """Appends a frame, unless an earlier one has failed."""
        if not self._failure:
            try:
                self._writer.add(time_s, draw_objects(frame.image, updates))
            except Exception as error:  # Whatever it is, tracking goes on.
                self.discard(str(error) or type(error).__name__)

    def discard(self, cause: str = "the disk is full") -> None:
        """Deletes the temporary file, which frees its space. Does nothing after `commit`."""
        self._failure = self._failure or cause
        self._stack.__exit__(InputError, InputError(cause), None)

    def commit(self) -> None:
        """Puts the video in place; InputError if it is incomplete."""
        if not self._failure and not self._writer.finish():
            self.discard("no usable frame, or the disk is full")
        if self._failure:
            raise InputError(f"cannot write {self._path}: {self._failure}")
        self._stack.close()
