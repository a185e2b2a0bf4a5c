"""The telemetry that DJI's aircraft write beside a video, as SRT subtitles.

Their absolute altitudes count only as rough ones, because the datum differs between models.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from pathlib import Path

from mopt_ros.errors import InputError
from mopt_ros.sources.sample import TelemetrySample, attitude_from_angles, interpolate

MAX_SRT_BYTES = 200_000_000
_TIMEOUT_S = 1.5  # older aircraft write once a second

_CUE = re.compile(r"(\d+):(\d\d):(\d\d)[,.](\d{3}) *-->")
_NUMBER = r"[+-]?\d+(?:\.\d+)?"
# What must follow a number shows that the file was not cut off within it.
_PAIR = re.compile(rf"\b([A-Za-z_]+)(?: *: *|(?<=\bH) |(?<=DZOOM) )({_NUMBER})(?=[\s,\]mM])")
_GPS = re.compile(rf"(?:GPS|RTK) *\( *({_NUMBER}), *({_NUMBER}), *{_NUMBER}(M?)")
_GIMBAL = re.compile(rf"G\.PRY *\( *({_NUMBER})\D?, *({_NUMBER})\D?, *({_NUMBER})\D?\)")
_HEIGHTS = ("rel_alt", "H", "BAROMETER", "Hb")


class Subtitles:
    """An SRT file's telemetry by video time. Its samples may also have `focal_mm` and `zoom`."""

    def __init__(self, path: Path) -> None:
        try:
            if path.stat().st_size > MAX_SRT_BYTES:
                raise InputError(f"{path} is larger than the limit of {MAX_SRT_BYTES // 10**6} MB")
            parts = _CUE.split(path.read_text("utf-8", errors="replace"))[1:]
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from error
        cues = sorted(
            (int(hours) * 3600 + int(minutes) * 60 + float(f"{seconds}.{fraction}"), text)
            for hours, minutes, seconds, fraction, text in zip(*[iter(parts)] * 5, strict=True)
        )
        self._times_s = [time_s for time_s, _ in cues]
        self.samples = [_parse_cue(text) for _, text in cues]
        if not any(sample.values or sample.problem for sample in self.samples):
            raise InputError(f"{path} holds no DJI telemetry in timed, UTF-8 subtitles")

    def at(self, time_s: float) -> TelemetrySample:
        """The interpolated sample, which is empty where the subtitles are missing."""
        after = bisect_right(self._times_s, time_s)
        indices = range(max(after - 1, 0), min(after + 1, len(self._times_s)))
        near = [(self._times_s[index] - time_s, self.samples[index]) for index in indices]
        return interpolate(near, _TIMEOUT_S) or TelemetrySample()


def _parse_cue(text: str) -> TelemetrySample:
    sample, words = TelemetrySample(), dict(_PAIR.findall(text))
    values = {name: float(word) for name, word in words.items()}
    lon = values.get("longitude", values.get("longtitude"))
    if "latitude" in values and lon is not None:
        sample.set_position(values["latitude"], lon)
    elif gps := _GPS.search(text):
        # Longitude comes first, except on the Matrices, which end the triple in metres.
        first, second = float(gps[1]), float(gps[2])
        sample.set_position(*((first, second) if gps[3] else (second, first)))
    if name := next((name for name in _HEIGHTS if name in values), None):
        sample.set_height("height_m", values[name])
    if values.get("abs_alt"):
        sample.set_height("rough_altitude_m", values["abs_alt"])
    if "gb_yaw" in values and "gb_pitch" in values:
        angles = values["gb_yaw"], values["gb_pitch"], values.get("gb_roll", 0)
        sample.attitudes["from_north"] = attitude_from_angles(*angles)
    elif gimbal := _GIMBAL.search(text):
        pitch, roll, yaw = map(float, gimbal.groups())
        sample.attitudes["from_north"] = attitude_from_angles(yaw, pitch, roll)
    # Without a decimal point, these are in tenths and in ten-thousandths.
    for key, word, unit in (
        ("focal_mm", words.get("focal_len"), 10),
        ("zoom", words.get("dzoom_ratio") or words.get("DZOOM"), 10_000),
    ):
        if word and float(word) > 0:
            sample.values[key] = float(word) / (1 if "." in word else unit)
    return sample
