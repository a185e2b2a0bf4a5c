"""Accuracy on the evaluation flights' clicks, beside the baselines, with the error curves."""

from __future__ import annotations

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.baselines import RayCast, XFeat
from benchmarks.field import CAMPUS, DEFAULT_FOLDER, TOWN, MethodOf, Run, ours, print_row, run
from mopt_ros.replay.scoring import score

COMPARED = (
    TOWN,
    replace(TOWN, name="town, blurred map", map="town/map_blurred.tif"),
    CAMPUS,
    replace(CAMPUS, name="campus without DEM", dem=None),
)
_METHODS: dict[str, MethodOf] = {
    "mopt_ros": ours,
    "XFeat + LighterGlue": XFeat,
    "ray-cast": RayCast,
}


_FIGURES = (
    "median_m",
    "within_5_m",
    "within_10_m",
    "matched",
    "wrong",
    "covered",
    "held",
    "median_radius_m",
)


def main() -> None:
    """Prints the table, and saves the error curves."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--field", type=Path, default=DEFAULT_FOLDER, help="the evaluation flights")
    parser.add_argument("--every", type=int, default=1, help="use only every N-th frame")
    parser.add_argument("--only", default="", help="only the cases whose name holds this")
    parser.add_argument("--plot", type=Path, default=Path("out/clicks.png"))
    options = parser.parse_args()
    print_row(["case", "method", *_FIGURES, "seconds a frame"], header=True)
    curves: dict[str, dict[str, Run]] = {}
    for case in (case for case in COMPARED if options.only in case.name):
        for name, method in _METHODS.items():
            (result,) = run(options.field, case, method, every=options.every)
            figures = score(result.fixes, result.truth)
            if method is not ours:
                figures |= {"covered": None, "held": None, "median_radius_m": None}
            print_row([case.name, name, *(figures[key] for key in _FIGURES), result.seconds])
            curves.setdefault(case.name, {})[name] = result
    if curves:
        _plot(curves, options.plot)


def _plot(curves: dict[str, dict[str, Run]], path: Path) -> None:
    figure = Figure((3.6 * len(curves), 3.4), layout="constrained")
    limits_m = np.linspace(0, 20, 201)
    for axes, (title, runs) in zip(
        figure.subplots(1, len(curves), squeeze=False)[0], curves.items(), strict=True
    ):
        for name, result in runs.items():
            errors_m = np.array([result.truth[key].error_m(fix) for key, fix in result.fixes])
            axes.plot(limits_m, (errors_m[:, None] <= limits_m).mean(axis=0), label=name)
        axes.set(title=title, xlabel="error (m)", xlim=(0, 20), ylim=(0, 1))
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("share of clicks within it")
    figure.axes[0].legend(loc="lower right")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    main()
