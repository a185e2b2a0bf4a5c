"""Scores as Markdown tables."""

from __future__ import annotations

from collections.abc import Sequence

from mopt_training.paper.evaluation import Overlaps, Scores

_FIGURES = ("Acc@0.25", "Acc@0.5", "Mean IoU")


def score_table(scores: Scores, copied: Overlaps | None) -> str:
    """One row a combination of prompts, and one for the box copied with no model."""
    named = {" + ".join(combination): overlaps for combination, overlaps in scores.items()}
    if copied is not None:
        named["box, copied with no model"] = copied
    rows = [["Prompt", *_FIGURES, "Objects", "Scenes"]]
    for name, one in named.items():
        cells = [f"{values.mean():.3f} ± {one.margin95(values):.3f}" for values in one.outcomes]
        rows.append([name, *cells, str(len(one.values)), str(len(set(one.scenes)))])
    return _markdown(rows)


def ablation_table(full: Scores, ablated: Scores) -> str:
    """The ablated model's figures, and what the full model gains over it on the same objects."""
    rows = [["Prompt", *_FIGURES, "Full model's IoU", "Its gain"]]
    for combination, one in ablated.items():
        gains = full[combination].values - one.values
        cells = [f"{values.mean():.3f}" for values in (*one.outcomes, full[combination].values)]
        gain = f"{gains.mean():+.3f} ± {one.margin95(gains):.3f}"
        rows.append([" + ".join(combination), *cells, gain])
    return _markdown(rows)


def _markdown(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
