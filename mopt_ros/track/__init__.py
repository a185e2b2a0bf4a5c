"""Follows prompted objects through a flight, and improves their fixes. `docs/tracking.md` says how."""

from mopt_ros.track.tracker import Tracker
from mopt_ros.track.update import State, Update

__all__ = ["State", "Tracker", "Update"]
