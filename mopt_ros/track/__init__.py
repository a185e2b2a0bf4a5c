"""Follows prompted objects through a flight, as `docs/tracking.md` describes."""

from mopt_ros.track.tracker import Tracker
from mopt_ros.track.update import State, Update

__all__ = ["State", "Tracker", "Update"]
