"""The English from which descriptions are generated. All of it is model-written."""

from __future__ import annotations

_ROOFED = ("building", "building", "building", "roof", "structure")
NOUNS = {
    "house": ("house", "house", "house", "home", "cottage", "villa", "bungalow", *_ROOFED[1:]),
    "building": ("house", "hall", "block", "complex", "school", "shop", *_ROOFED),
    "roof": ("house", "rooftop", *_ROOFED),
    "shed": ("shed", "hut", "garage", "cabin", "building", "outbuilding"),
    "warehouse": (
        "warehouse",
        "warehouse",
        "hall",
        "factory",
        "barn",
        "hangar",
        "supermarket",
        *_ROOFED,
    ),
    "apartment block": (
        "apartment block",
        "apartment building",
        "block of flats",
        "hotel",
        *_ROOFED[:3],
    ),
    "office building": (
        "office building",
        "office block",
        "hospital",
        "school",
        "complex",
        *_ROOFED[:3],
    ),
    "storage tank": ("storage tank", "tank", "silo", "water tank", "oil tank"),
    "tree": ("tree",),
    "bush": ("bush", "shrub"),
    "swimming pool": ("swimming pool", "pool"),
    "tennis court": ("tennis court", "tennis court", "court", "sports court"),
    "basketball court": ("basketball court", "basketball court", "court", "sports court"),
    "football pitch": ("football pitch", "soccer field", "sports field", "pitch", "playing field"),
    "sports field": ("sports field", "playing field", "pitch"),
    "car park": ("car park", "parking lot", "parking area"),
    "roundabout": ("roundabout", "traffic circle"),
    "pond": ("pond", "lake", "water", "reservoir"),
    "field": ("field", "meadow", "plot"),
    "lawn": ("lawn", "grass", "garden", "yard"),
    "car": ("car", "car", "vehicle"),
    "truck": ("truck", "lorry", "van", "bus"),
    "person": ("person", "man", "woman", "pedestrian"),
    "boat": ("boat", "ship", "yacht"),
    "aeroplane": ("aeroplane", "airplane", "plane", "aircraft"),
}
"""What people call each kind of object."""

ROOFED = frozenset(
    {"house", "building", "roof", "shed", "warehouse", "apartment block", "office building"}
)

NEVER_IN_VIEW = (
    "elephant", "giraffe", "submarine", "helicopter", "train", "horse", "cow", "dog", "sheep",
    "lighthouse", "wind turbine", "ferris wheel", "hot air balloon", "tractor", "crane", "volcano",
    "banana", "piano", "whale", "kayak", "fire", "waterfall", "castle", "rocket", "bicycle", "sofa",
)  # fmt: skip

COLOURS = {
    "white": (240, 240, 238), "off white": (228, 225, 215), "cream": (235, 222, 190),
    "light grey": (195, 195, 195), "silver": (200, 203, 208), "grey": (140, 140, 140),
    "gray": (135, 135, 138), "dark grey": (80, 80, 83), "black": (35, 35, 38), "dark": (55, 52, 52),
    "beige": (205, 185, 155), "tan": (185, 155, 115), "sandy": (210, 185, 140),
    "brown": (125, 88, 65), "dark brown": (82, 58, 46), "light brown": (165, 128, 98),
    "rusty": (150, 85, 55), "terracotta": (190, 100, 70), "red": (180, 68, 55),
    "bright red": (215, 45, 40), "dark red": (120, 48, 45), "maroon": (110, 50, 58),
    "burgundy": (105, 40, 55), "crimson": (175, 35, 55), "orange": (215, 120, 65),
    "light orange": (230, 165, 115), "peach": (235, 175, 140), "salmon": (220, 135, 115),
    "pink": (215, 150, 150), "purple": (120, 85, 125), "violet": (140, 100, 170),
    "yellow": (220, 195, 75), "gold": (195, 160, 70), "green": (75, 125, 70),
    "dark green": (42, 70, 45), "light green": (140, 180, 115), "olive": (110, 115, 60),
    "teal": (55, 125, 128), "turquoise": (80, 195, 200), "cyan": (90, 200, 225),
    "blue": (65, 120, 190), "light blue": (140, 190, 220), "dark blue": (40, 60, 110),
    "navy": (32, 42, 85),
}  # fmt: skip
"""As such things look from the air, in sRGB."""
BASIC_COLOURS = frozenset(
    {"white", "grey", "black", "brown", "red", "orange", "yellow", "green", "blue", "pink", "beige"}
)

LARGE, SMALL = ("large", "big", "large", "big", "huge"), ("small", "little", "small", "tiny")
LONG, COMPACT = ("long", "narrow", "elongated"), ("square", "round")
SUPERLATIVES = {
    "largest": ("area", 1), "biggest": ("area", 1), "smallest": ("area", -1),
    "leftmost": ("x", -1), "rightmost": ("x", 1), "topmost": ("y", -1), "uppermost": ("y", -1),
    "lowest": ("y", 1), "nearest": ("y", 1), "farthest": ("y", -1),
}  # fmt: skip

PICTURE = ("", "", "", "", " of the image", " of the picture", " of the frame", " of the view")
NEAR = (
    "next to",
    "next to",
    "beside",
    "near",
    "by",
    "close to",
    "adjacent to",
    "touching",
    "alongside",
)
NEAREST = ("nearest", "nearest to", "closest to")
SIDES = {
    "left": ("left of", "to the left of", "on the left of", "just left of"),
    "right": ("right of", "to the right of", "on the right of", "just right of"),
    "top": ("above", "just above", "behind", "beyond", "over"),
    "bottom": ("below", "just below", "under", "beneath", "in front of"),
}
OPENINGS = ("the ",) * 12 + ("", "", "", "a ", "find the ", "locate the ", "show me the ")
