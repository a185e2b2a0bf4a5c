"""The user's cache folder."""

from __future__ import annotations

from pathlib import Path

from platformdirs import user_cache_path


def cache_dir() -> Path:
    """The user's cache folder for this package; `XDG_CACHE_HOME` moves it."""
    return user_cache_path("mopt_ros")
