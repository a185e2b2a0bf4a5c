"""The demo's prompts for one frame of the town, with their ground truth."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from mopt_ros.core.arrays import Array, Box
from mopt_ros.errors import InputError
from mopt_ros.locate.prompt import Prompt
from mopt_ros.sim.town import Rendering, Town, TownObject


@dataclass(frozen=True)
class DemoPrompt:
    """A prompt, and the true place of its answer."""

    id: str
    about: str
    prompt: Prompt
    lat: float
    lon: float


def choose_prompts(town: Town, view: Rendering) -> list[DemoPrompt]:
    """A click on something that is not on the map, a box on something tall, and words."""

    def demo_prompt(name: str, about: str, prompt: Prompt, truth_m: Array) -> DemoPrompt:
        lat, lon = town.frame.to_geodetic(truth_m).tolist()
        return DemoPrompt(name, about, prompt, lat, lon)

    car, car_box = _most_central(town, view, "car")
    house, house_box = _most_central(town, view, "house")
    named, _ = _most_central(town, view, "house", "red")
    click, words = _centre(car_box), f"the {named.colour} {named.kind}"
    clicked_m = view.points_m(np.array([click]))[0]
    return [
        demo_prompt("click", f"a {car.colour} car", Prompt(point=click), clicked_m),
        demo_prompt("box", f"a {house.colour} house", Prompt(box=house_box), house.centre_m),
        demo_prompt("text", f'"{words}"', Prompt(text=words), named.centre_m),
    ]


def _most_central(
    town: Town, view: Rendering, kind: str, colour: str = ""
) -> tuple[TownObject, Box]:
    middle = (view.camera.width / 2, view.camera.height / 2)
    visible = [
        (one, box)
        for one in (town.objects[number - 1] for number in np.unique(view.object_ids) if number)
        if one.kind == kind and colour in ("", one.colour) and (box := view.box_of(one.id))
    ]
    if not visible:
        raise InputError(f"the demo's frame shows no {kind}")
    return min(visible, key=lambda seen: math.dist(_centre(seen[1]), middle))


def _centre(box: Box) -> tuple[float, float]:
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
