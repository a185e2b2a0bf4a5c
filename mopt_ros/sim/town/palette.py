"""Colours with their plain names, and the climates that choose among them."""

from __future__ import annotations

from dataclasses import dataclass

Rgb = tuple[int, int, int]
Colours = dict[str, Rgb]

ROOFS: Colours = {
    "grey": (132, 132, 134),
    "black": (58, 59, 64),
    "white": (218, 217, 210),
    "brown": (122, 95, 74),
    "beige": (188, 172, 144),
    "red": (158, 62, 58),
    "orange": (200, 124, 76),
    "blue": (72, 112, 166),
    "green": (76, 124, 98),
}
PAINTS: Colours = {
    "white": (236, 236, 234),
    "black": (30, 31, 35),
    "grey": (140, 143, 148),
    "red": (186, 36, 36),
    "blue": (40, 76, 168),
    "green": (44, 116, 70),
    "yellow": (230, 198, 48),
    "orange": (234, 122, 34),
}
VEHICLE_ODDS = (5.0, 4.0, 4.0, 2.5, 2.5, 0.8, 0.8, 0.5)
COURTS: Colours = {"green": (74, 128, 96), "blue": (64, 104, 160), "red": (172, 86, 68)}
WALLS: tuple[Rgb, ...] = (
    (222, 216, 202), (200, 184, 156), (160, 104, 84), (170, 170, 170), (228, 228, 226),
    (206, 190, 140), (140, 150, 160),
)  # fmt: skip
CONCRETE: Rgb = (178, 174, 164)
MARKING: Rgb = (226, 226, 218)
GLASS: Rgb = (38, 48, 58)


@dataclass(frozen=True)
class Climate:
    """A region's colours of ground, trees and roofs.

    `roof_odds` follows the order of `ROOFS`; `tree_cover` scales the number of trees.
    """

    grass: Rgb
    soil: Rgb
    leaves: Rgb
    roof_odds: tuple[float, ...]
    tree_cover: float


CLIMATES = (
    Climate((96, 120, 70), (138, 120, 94), (62, 92, 50), (5, 3, 1, 3, 1, 2, 1, 0.5, 0.5), 1.0),
    Climate((138, 136, 92), (176, 154, 120), (70, 88, 54), (2, 1, 2, 2, 2, 2, 4, 0.4, 0.4), 0.8),
    Climate((158, 148, 114), (196, 176, 144), (78, 94, 62), (3, 1, 4, 2, 4, 1, 1, 0.5, 0.4), 0.5),
    Climate((90, 120, 62), (162, 114, 80), (50, 88, 44), (4, 1, 2, 3, 1, 2, 1, 2, 1), 1.2),
    Climate((104, 114, 84), (122, 112, 98), (52, 76, 54), (5, 4, 2, 2, 1, 2, 0.5, 0.5, 1), 1.1),
)
