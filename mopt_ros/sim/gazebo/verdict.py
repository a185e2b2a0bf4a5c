"""The pass conditions of the checked flight, and its table and annotated frames."""

from __future__ import annotations

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import cv2

from mopt_ros.core.arrays import Image
from mopt_ros.locate.fix import Status
from mopt_ros.sim.gazebo.prompts import SurveyedPrompt

COMPASS_ERROR_DEG = 10.0
MAX_MEDIAN_M = 2.0
MAX_MATCHED_M = 10.0
MIN_OBJECTS = 10
# Words may fairly fit several objects; a click or a box never does.
MIN_MATCHED = {"click": 0.9, "box": 0.9, "text": 0.6}
# A 95% radius, with room for the chance in a small sample.
MIN_COVERED = 0.9
# The agent's default map accuracy alone gives 10 m, and range adds to that.
MAX_MEDIAN_RADIUS_M, MAX_RADIUS_M = 15.0, 25.0
# Matching would also make up for a wrong sign or datum, so the telemetry is checked by itself.
MAX_UNEXPLAINED_M = 3.0

HEADER = (
    f"{'frame':<16}{'prompt':<7}{'object':<28}{'status':<10}"
    f"{'error':>8}{'radius':>8}{'ray-cast':>10}{'compass':>9}"
)


@dataclass(frozen=True)
class ScoredFix:
    """An answer, measured against the ground truth.

    `error_m` is infinite without a position. `range_m` is the object's, along the ground.
    """

    status: str
    reason: str
    error_m: float
    radius95_m: float
    disagreement_m: float
    range_m: float

    @property
    def is_matched(self) -> bool:
        """Whether the agent confirmed it against the map."""
        return self.status == Status.MATCHED.value

    @property
    def compass_m(self) -> float:
        """How far the compass error alone moves a ray-cast to this object."""
        return 2 * self.range_m * math.sin(math.radians(COMPASS_ERROR_DEG) / 2)

    @property
    def unexplained_m(self) -> float:
        """The ray-cast error that the compass does not explain; infinite without telemetry."""
        gap_m = abs(self.disagreement_m - self.compass_m)
        return gap_m if math.isfinite(gap_m) else math.inf


@dataclass(frozen=True)
class Result:
    """One prompt of one flight, with its scored answer."""

    flight: str
    time_s: int
    surveyed: SurveyedPrompt
    answer: ScoredFix

    def row(self) -> str:
        """A line under `HEADER`."""
        surveyed, answer = self.surveyed, self.answer
        return (
            f"{f'{self.flight} {self.time_s} s':<16}{surveyed.kind:<7}{surveyed.about:<28}"
            f"{answer.status:<10}{answer.error_m:6.1f} m{answer.radius95_m:6.1f} m"
            f"{answer.disagreement_m:8.1f} m{answer.compass_m:7.1f} m  {answer.reason}"
        ).rstrip()


def checks(results: Sequence[Result]) -> list[tuple[bool, str]]:
    """Each condition: whether it holds, and what was measured."""
    objects = len({result.surveyed.object_id for result in results})
    matched = [result for result in results if result.answer.is_matched]
    worst_m = max((result.answer.error_m for result in matched), default=math.inf)
    return [
        (objects >= MIN_OBJECTS, f"prompts about {objects} objects (at least {MIN_OBJECTS})"),
        *(_check_kind(kind, results) for kind in MIN_MATCHED),
        (
            worst_m <= MAX_MATCHED_M,
            f"worst of {len(matched)} matched fixes {worst_m:.2f} m (at most {MAX_MATCHED_M:g})",
        ),
        _check_coverage([result.answer for result in matched]),
        _check_radii([result.answer.radius95_m for result in matched]),
        _check_telemetry(matched),
    ]


def _check_kind(kind: str, results: Sequence[Result]) -> tuple[bool, str]:
    answers = [result.answer for result in results if result.surveyed.kind == kind]
    matched = sum(answer.is_matched for answer in answers)
    median_m = _median([answer.error_m for answer in answers])
    passed = matched >= MIN_MATCHED[kind] * len(answers) and median_m < MAX_MEDIAN_M
    return passed, (
        f"{kind}: {matched} of {len(answers)} matched (at least {MIN_MATCHED[kind]:.0%}), "
        f"median error {median_m:.2f} m (under {MAX_MEDIAN_M:g})"
    )


def _check_coverage(answers: Sequence[ScoredFix]) -> tuple[bool, str]:
    covered = sum(answer.error_m <= answer.radius95_m for answer in answers)
    return (
        covered >= max(MIN_COVERED * len(answers), 1),
        f"the radius covers {covered} of {len(answers)} errors (at least {MIN_COVERED:.0%})",
    )


def _check_radii(radii_m: list[float]) -> tuple[bool, str]:
    median_m = _median(radii_m)
    passed = median_m <= MAX_MEDIAN_RADIUS_M and all(one <= MAX_RADIUS_M for one in radii_m)
    return passed, (
        f"median radius {median_m:.1f} m (at most {MAX_MEDIAN_RADIUS_M:g}), "
        f"widest {max(radii_m, default=math.inf):.1f} m (at most {MAX_RADIUS_M:g})"
    )


def _check_telemetry(matched: Sequence[Result]) -> tuple[bool, str]:
    frames = defaultdict(list)
    for result in matched:
        frames[result.flight, result.time_s].append(result.answer.unexplained_m)
    rest_m = max(map(_median, frames.values()), default=math.inf)
    return (
        rest_m <= MAX_UNEXPLAINED_M,
        f"the compass explains the ray-casts to {rest_m:.2f} m (at most {MAX_UNEXPLAINED_M:g})",
    )


def annotated(image: Image, results: Sequence[Result]) -> Image:
    """A frame with the true box of each object that was asked about, and the answer's error."""
    image = image.copy()
    for result in results:
        x0, y0, x1, y1 = map(round, result.surveyed.box)
        rgb = (255, 255, 0) if result.answer.error_m <= MAX_MATCHED_M else (255, 60, 255)
        cv2.rectangle(image, (x0 - 2, y0 - 2), (x1 + 1, y1 + 1), rgb)
        name = result.surveyed.prompt.text or result.surveyed.kind
        text = f"{name}: {result.answer.error_m:.1f} m"
        (width, _), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.5, 1)
        corner = min(x0, image.shape[1] - width), max(y0 - 7, 14)
        for colour, thickness in (((0, 0, 0), 3), (rgb, 1)):
            cv2.putText(
                image, text, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.5, colour, thickness, cv2.LINE_AA
            )
    return image


def _median(values: list[float]) -> float:
    return statistics.median(values) if values else math.inf
