"""Turns the object store into the JSON that the page shows, and into downloads."""

from __future__ import annotations

import math
from datetime import datetime, timezone
from typing import Any

import numpy as np

from mopt_ros.console.coordinates import decimal_degrees, utm
from mopt_ros.console.link import ObjectReport, PreviewFrame
from mopt_ros.console.store import ObjectStore, StoredObject
from mopt_ros.files.results import format_fixes
from mopt_ros.locate.fix import Status

_ANSWER_TIMEOUT_S = 20.0
_CONFIDENT = 0.9
_DIRECTIONS = (
    "north", "north-east", "east", "south-east", "south", "south-west", "west", "north-west",
)  # fmt: skip
_HEADLINES = {
    Status.MATCHED: "Matched to the map",
    Status.TELEMETRY: "Telemetry only, not confirmed",
    Status.AMBIGUOUS: "Several objects fit",
    Status.NONE: "No position",
}


def overview(store: ObjectStore) -> dict[str, Any]:
    """The link's alarm, the agent's problems and the aircraft's position."""
    agent_status = store.agent_status
    shown: dict[str, Any] = {
        "linked": store.linked,
        "simulated": bool(agent_status and agent_status.simulated),
        "removed": sum(entry.removed and entry.placed for entry in store.entries.values()),
        "problems": [],
        "aircraft": None,
    }
    if agent_status is None:
        return shown | {"alarm": "Waiting for the agent"}
    if not store.linked:
        shown["alarm"] = f"Link to the agent lost {_duration(store.silence_s)} ago"
    else:
        shown["problems"] = [_problem(text) for text in agent_status.problems]
    if camera := agent_status.camera:
        shown["aircraft"] = {
            "place": _rounded(*camera),
            "matched": agent_status.camera_matched,
            "heading": agent_status.heading_deg and round(agent_status.heading_deg),
            "footprint": [_rounded(*corner) for corner in agent_status.footprint],
        }
    return shown


def describe(store: ObjectStore, entry: StoredObject) -> dict[str, Any]:
    """One object's JSON. Stamps are strings, as they are too long for JSON numbers."""
    shown: dict[str, Any] = {
        "number": entry.number,
        "id": entry.id,
        "name": entry.name or entry.words,
        "followed": entry.followed,
    }
    if entry.asked:
        stamp_ns, prompt = entry.asked
        late = store.clock() - entry.changed_s > _ANSWER_TIMEOUT_S
        return shown | {
            "status": "waiting",
            "headline": "No answer from the agent yet" if late else "Locating…",
            "mark": {"stamp": str(stamp_ns), "box": prompt.box, "point": prompt.point},
        }
    assert entry.latest is not None
    fix = entry.latest.fix
    shown |= {"status": fix.status.value, "headline": _HEADLINES[fix.status]}
    if fix.status is Status.AMBIGUOUS:
        if entry.preview is None:
            return shown | {"reason": "Ask again on this page to choose among them"}
        return shown | {
            "candidates": [{"box": one.frame_box, "score": one.score} for one in fix.candidates]
        }
    shown["reason"] = _sentence(fix.reason)
    if place := fix.position:
        shown |= {
            "place": _rounded(place.lat, place.lon),
            "radius": round(place.radius95_m, 1),
            "error": f"± {np.ceil(place.radius95_m):.0f} m",
            "outline": [_rounded(*corner) for corner in fix.outline],
            "degrees": decimal_degrees(place.lat, place.lon),
            "utm": utm(place.lat, place.lon),
            "live": store.linked and _state(entry) == "tracked",
            "note": _note(store, entry, entry.latest),
            "mark": entry.first and {"stamp": str(entry.first.stamp_ns), **_mark(entry.first)},
        }
    return shown


def caption(preview: PreviewFrame) -> dict[str, Any]:
    """A preview's stamp, size and boxes, sent in its response so that they stay together."""
    return {
        "stamp": str(preview.stamp_ns),
        "width": preview.width,
        "height": preview.height,
        "marks": [{"id": report.id, **_mark(report)} for report in preview.objects],
    }


def download(store: ObjectStore, kind: str) -> str:
    """The listed objects that have a position, as CSV, GeoJSON or KML."""
    fixes, extra = [], []
    for _, entry in sorted(store.entries.items()):
        if entry.placed and not entry.removed and (report := entry.latest):
            fixes.append((entry.name or entry.words or f"Object {entry.number}", report.fix))
            moment = datetime.fromtimestamp(report.stamp_ns * 1e-9, timezone.utc)
            extra.append(
                {
                    "number": str(entry.number),
                    "words": entry.words,
                    "state": _state(entry),
                    "time": moment.isoformat(timespec="milliseconds"),
                    "simulated": str(report.simulated).lower(),
                }
            )
    return format_fixes(fixes, kind, extra)


def _state(entry: StoredObject) -> str:
    state = entry.latest.state if entry.latest else ""
    if entry.followed:
        return "lost" if state == "lost" else "tracked"
    return "cancelled" if state == "cancelled" else "ended"


def _note(store: ObjectStore, entry: StoredObject, report: ObjectReport) -> str:
    state = _state(entry)
    if state == "tracked" and store.linked:
        parts = ["In view" if report.state == "tracked" else "Just found"]
        if report.fix.velocity_m_s:
            east, north = report.fix.velocity_m_s
            direction = _DIRECTIONS[round(math.degrees(math.atan2(east, north)) / 45) % 8]
            parts = [f"Moving {direction} at {math.hypot(east, north):.1f} m/s"]
    else:
        # A lost object's reason says why.
        why = {"tracked": "No link", "cancelled": "Cancelled", "ended": "No longer followed"}
        parts = [f"{why[state]}: last known position" if state in why else "Last known position"]
        if entry.seen_s is not None:
            parts.append(f"{_duration(store.clock() - entry.seen_s)} old")
    if entry.first and entry.first.text and report.fix.confidence < _CONFIDENT:
        parts.append(f"{report.fix.confidence:.0%} sure of the object")
    return ", ".join(parts)


def _mark(report: ObjectReport) -> dict[str, Any]:
    box, point = report.fix.frame_box, report.fix.frame_point
    return {
        "box": box and [round(value, 1) for value in box],
        "point": point and [round(value, 1) for value in point],
    }


def _rounded(lat: float, lon: float) -> list[float]:
    return [round(lat, 7), round(lon, 7)]


def _problem(text: str) -> dict[str, str]:
    """What is wrong, apart from the topics' names that follow it in brackets."""
    what, _, detail = text.partition(" (/")
    return {"what": _sentence(what), "detail": detail and f"/{detail.removesuffix(')')}"}


def _sentence(text: str) -> str:
    """With a capital, unless it starts with a name such as `camera_info`."""
    return text[0].upper() + text[1:] if text.partition(" ")[0].strip(":,").isalpha() else text


def _duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 60 else f"{seconds // 60:.0f} min"
