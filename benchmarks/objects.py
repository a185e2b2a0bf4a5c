"""Accuracy on the evaluation flights' objects for each mix of prompts, and what each part adds."""

from __future__ import annotations

import argparse
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations, cycle
from pathlib import Path

from benchmarks.field import CAMPUS, DEFAULT_FOLDER, TOWN, MethodOf, Run, ours, print_row, run
from benchmarks.parts import HeadAlone, PaperHead, RegistrationAlone
from mopt_ros.locate.fix import Fix, Status
from mopt_ros.locate.frame import Frame
from mopt_ros.locate.prompt import Prompt
from mopt_ros.replay.scoring import score

_MIXES = [mix for count in (1, 2, 3) for mix in combinations(("box", "point", "text"), count)]
# None of these is in the flights, or among the training's words for absent things.
_ABSENT = ("camel", "locomotive", "red canoe", "windmill", "campfire", "parachute", "white goat")


class _AbsentWords:
    """The pipeline, asked for something that is not there in place of each prompt."""

    def __init__(self, map_path: Path, dem_path: Path | None) -> None:
        self._method, self._nouns = ours(map_path, dem_path), cycle(_ABSENT)

    def locate(self, frame: Frame, prompt: Prompt) -> Fix:
        """The fix for the next noun."""
        return self._method.locate(frame, replace(prompt, text=f"the {next(self._nouns)}"))


def _statuses(result: Run) -> str:
    counts = Counter(fix.status.value for _, fix in result.fixes)
    return ", ".join(f"{count} {status}" for status, count in counts.most_common())


def objects(folder: Path, method: MethodOf, mixes: Sequence[Collection[str]]) -> list[Run]:
    """For each mix, one run over the objects of both sites."""
    sites = {
        case.site: run(folder, case, method, "objects", combinations=mixes)
        for case in (TOWN, CAMPUS)
    }
    return [
        Run(
            [
                (f"{site}/{name}", fix)
                for site, runs in sites.items()
                for name, fix in runs[index].fixes
            ],
            {
                f"{site}/{name}": one
                for site, runs in sites.items()
                for name, one in runs[index].truth.items()
            },
            seconds=0,
        )
        for index in range(len(mixes))
    ]


def main() -> None:
    """Prints both tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--field", type=Path, default=DEFAULT_FOLDER, help="the evaluation flights")
    parser.add_argument("--paper", type=Path, help="the models folder of a run of `mopt paper`")
    options = parser.parse_args()

    names = ("acc_25", "acc_50", "mean_iou")
    print_row(["prompt", *names, "statuses", "matched but wrong object"], header=True)
    for mix, result in zip(_MIXES, objects(options.field, ours, _MIXES), strict=True):
        figures = score(result.fixes, result.truth)
        wrong = sum(
            fix.status is Status.MATCHED and result.truth[name].overlap(fix) < 0.25
            for name, fix in result.fixes
        )
        print_row([" + ".join(mix), *(figures[name] for name in names), _statuses(result), wrong])
    (absent,) = objects(options.field, _AbsentWords, [("text",)])
    print_row(["text for nothing in view", None, None, None, _statuses(absent), None])

    methods: dict[str, MethodOf] = {
        "our head alone": HeadAlone,
        "registration alone": RegistrationAlone,
        "whole pipeline": ours,
    }
    if options.paper:
        methods = {"the paper's head": partial(PaperHead, options.paper)} | methods
    print()
    print_row(["method", "town clicks: median_m", "box: mean_iou", "point: mean_iou"], header=True)
    for name, method in methods.items():
        (clicks,) = run(options.field, TOWN, method)
        overlaps = [
            score(one.fixes, one.truth)["mean_iou"]
            for one in objects(options.field, method, _MIXES[:2])
        ]
        print_row([name, score(clicks.fixes, clicks.truth)["median_m"], *overlaps])


if __name__ == "__main__":
    main()
