"""The server side of one viewer's page: sends state to `web/`, and handles its events."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from nicegui import events, ui
from pydantic import Field, FiniteFloat, ValidationError, validate_call

from mopt_ros.console.store import ObjectStore
from mopt_ros.console.tiles import TileRenderer
from mopt_ros.console.view_model import describe, overview
from mopt_ros.errors import InputError
from mopt_ros.locate.prompt import Prompt

_WEB = Path(__file__).parent / "web"
_REFRESH_S = 0.2
_HEARTBEAT_S = 1.0
_Stamp = Annotated[int, Field(ge=0, lt=2**31 * 10**9)]


class Page(
    ui.element,
    component="web/console.js",
    dependencies=["web/map_view.js", "web/objects.js", "web/picture.js"],
):
    """The NiceGUI element with the live picture, the map and the list of objects."""

    def __init__(self, store: ObjectStore, tiles: TileRenderer | None, tile_url: str) -> None:
        super().__init__()
        self._store, self._bounds = store, tiles.bounds if tiles else None
        self._asked: list[int] = []
        ui.add_css(_WEB / "console.css")
        with self:
            self._map = ui.leaflet(
                options={"attributionControl": False, "zoomControl": False, "zoomSnap": 0.25},
            )
            self._map.clear_layers()  # its default comes from the internet
            if tiles:
                self._map.tile_layer(url_template=tile_url, options=tiles.layer_options)
        actions: dict[str, Callable[..., None]] = {
            "ask": self._ask,
            "hold": self._hold,
            "choose": store.choose,
            "rename": store.rename,
            "cancel": store.cancel,
            "remove": store.remove,
            "restore": store.restore,
        }
        for name, action in actions.items():
            self.on(name, _handler(action))

    async def run(self) -> None:
        """Send what has changed, and no more until the browser has it: nothing queues up."""
        await self._map.initialized()
        await self._call_browser("start", self._map.id, self._bounds)
        store = self._store
        sent: dict[Any, Any] = {}
        sent_s = 0.0
        while not self.is_deleted:
            listed = (entry for entry in store.entries.values() if not entry.removed)
            state: dict[Any, Any] = {str(entry.number): describe(store, entry) for entry in listed}
            state |= {"overview": overview(store), "asked": self._asked[-1:]}
            changes = {key: None for key in sent if key not in state}
            changes |= {key: value for key, value in state.items() if sent.get(key) != value}
            if changes or store.clock() - sent_s > _HEARTBEAT_S:
                sent, sent_s = state, store.clock()
                await self._call_browser("show", changes)
            await asyncio.sleep(_REFRESH_S)

    async def _call_browser(self, method: str, *arguments: Any) -> None:
        # NiceGUI repeats what a broken link has lost, or else reloads the page.
        with suppress(TimeoutError):
            await self.run_method(method, *arguments, timeout=30)

    def _ask(
        self,
        stamp: _Stamp,
        text: str,
        point: tuple[FiniteFloat, FiniteFloat] | None = None,
        box: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat] | None = None,
    ) -> None:
        self._asked = [self._store.ask(stamp, Prompt(point, box, text)).number]

    def _hold(self, stamp: _Stamp) -> None:
        self._store.hold(stamp)


def _handler(action: Callable[..., None]) -> Callable[[events.GenericEventArguments], None]:
    """Checks the browser's values by the action's annotations: a wrong type would abort rclpy."""
    checked = validate_call(action)

    def handle(event: events.GenericEventArguments) -> None:
        try:
            checked(**event.args)
        except (InputError, ValidationError) as error:
            ui.notify(str(error), type="negative", position="top")

    return handle
