"""Whether the checked flight has passed, and the table and pictures that show why."""

from __future__ import annotations

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import cv2

from mopt_ros.core.arrays import Image
from mopt_ros.sim.gazebo.prompts import SurveyedPrompt

COMPASS_ERROR_DEG = 10.0
MAX_MEDIAN_M = 2.0
MAX_MATCHED_M = 10.0
LEAST_OBJECTS = 10
# Matching would also make up for a wrong sign or datum, so the telemetry is checked by itself.
MAX_UNEXPLAINED_M = 3.0

HEADER = (
    f"{'frame':<16}{'prompt':<7}{'object':<28}{'status':<10}"
    f"{'error':>8}{'radius':>8}{'ray-cast':>10}{'compass':>9}"
)


@dataclass(frozen=True)
class ScoredFix:
    """`error_m` is infinite without a position. `range_m` is the object's, along the ground."""

    status: str
    reason: str
    error_m: float
    radius95_m: float
    disagreement_m: float
    range_m: float

    @property
    def compass_m(self) -> float:
        """How far the compass error alone moves a ray-cast to this object."""
        return 2 * self.range_m * math.sin(math.radians(COMPASS_ERROR_DEG) / 2)

    @property
    def unexplained_m(self) -> float:
        """What else lies between the ray-cast and the match; infinite if no telemetry was read."""
        gap_m = abs(self.disagreement_m - self.compass_m)
        return gap_m if math.isfinite(gap_m) else math.inf


@dataclass(frozen=True)
class Result:
    """One prompt of one flight."""

    flight: str
    time_s: int
    question: SurveyedPrompt
    answer: ScoredFix

    def row(self) -> str:
        """A line under `HEADER`."""
        question, answer = self.question, self.answer
        return (
            f"{f'{self.flight} {self.time_s} s':<16}{question.kind:<7}{question.about:<28}"
            f"{answer.status:<10}{answer.error_m:6.1f} m{answer.radius95_m:6.1f} m"
            f"{answer.disagreement_m:8.1f} m{answer.compass_m:7.1f} m  {answer.reason}"
        ).rstrip()


def checks(results: Sequence[Result]) -> list[tuple[bool, str]]:
    """Each condition: whether it holds, and what was measured."""
    objects = len({result.question.object_id for result in results})
    kinds = sorted({result.question.kind for result in results})
    median_m = _median([result.answer.error_m for result in results])
    matched = [result for result in results if result.answer.status == "matched"]
    worst_m = max((result.answer.error_m for result in matched), default=math.inf)
    frames = defaultdict(list)
    for result in matched:
        frames[result.flight, result.time_s].append(result.answer.unexplained_m)
    rest_m = max(map(_median, frames.values()), default=math.inf)
    return [
        (
            objects >= LEAST_OBJECTS and kinds == ["box", "click", "text"],
            f"{', '.join(kinds)} prompts about {objects} objects (at least {LEAST_OBJECTS})",
        ),
        (median_m < MAX_MEDIAN_M, f"median error {median_m:.2f} m (under {MAX_MEDIAN_M:g})"),
        (
            worst_m <= MAX_MATCHED_M,
            f"worst of {len(matched)} matched fixes {worst_m:.2f} m (at most {MAX_MATCHED_M:g})",
        ),
        (
            rest_m <= MAX_UNEXPLAINED_M,
            f"the compass explains the ray-casts to {rest_m:.2f} m (at most {MAX_UNEXPLAINED_M:g})",
        ),
    ]


def annotated(image: Image, results: Sequence[Result]) -> Image:
    """A frame with the true box of each object that was asked about, and the answer's error."""
    image = image.copy()
    for result in results:
        x0, y0, x1, y1 = map(round, result.question.box)
        rgb = (255, 255, 0) if result.answer.error_m <= MAX_MATCHED_M else (255, 60, 255)
        cv2.rectangle(image, (x0 - 2, y0 - 2), (x1 + 1, y1 + 1), rgb)
        name = result.question.prompt.text or result.question.kind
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
