"""The web server: the page, the live picture, the map's tiles and the downloads."""

from __future__ import annotations

import asyncio
import json
import secrets
import socket
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime, timezone
from typing import Literal, TypeVar

import uvicorn
from fastapi import FastAPI, Response
from nicegui import ui

from mopt_ros.console.access import AccessMiddleware, check_token
from mopt_ros.console.link import AgentLink, PreviewFrame
from mopt_ros.console.page import Page
from mopt_ros.console.preview import PreviewBuffer
from mopt_ros.console.store import ObjectStore
from mopt_ros.console.tiles import TileRenderer
from mopt_ros.console.view_model import caption, download
from mopt_ros.errors import InputError, MapError, MoptError
from mopt_ros.maps.satellite import SatelliteMap

_T = TypeVar("_T")
_NO_STORE = {"Cache-Control": "no-store"}
_MEDIA_TYPES = {
    "csv": "text/csv",
    "geojson": "application/geo+json",
    "kml": "application/vnd.google-earth.kml+xml",
}


class Console:
    """The console's web server, with its object store and preview buffer.

    One to a process, as NiceGUI is. Other threads reach its parts through `call_soon`.
    """

    _loop: asyncio.AbstractEventLoop
    """The server thread's, while `serving`."""

    def __init__(self, agent: AgentLink, satellite: SatelliteMap | None) -> None:
        self.previews = PreviewBuffer()
        self.store = ObjectStore(agent, self.previews)
        self._tiles = TileRenderer(satellite) if satellite else None

    def call_soon(self, method: Callable[[_T], None], value: _T) -> None:
        """Schedules a method of the store or the previews on the server's loop, while `serving`."""
        self._loop.call_soon_threadsafe(method, value)

    @contextmanager
    def serving(self, host: str, port: int, token: str) -> Iterator[str]:
        """Serve from a thread until the block ends, and give the address. Port 0 is any."""
        check_token(host, token)
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            listener = socket.create_server((host, port), family=family)
        except OSError as error:
            raise InputError(f"cannot listen on {host}, port {port}: {error.strerror}") from error
        # A picture's last packet would otherwise wait 40 ms for an acknowledgement.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = uvicorn.Server(
            uvicorn.Config(
                AccessMiddleware(self._application(), token),
                log_level="warning",
                proxy_headers=False,
                timeout_graceful_shutdown=3,
            )
        )

        async def serve() -> None:
            self._loop = asyncio.get_running_loop()
            await server.serve([listener])

        thread = threading.Thread(target=asyncio.run, args=[serve()], daemon=True)
        thread.start()
        try:
            while not server.started:
                thread.join(0.02)
                if not thread.is_alive():
                    raise MoptError("the web server did not start")
            yield f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()

    def _application(self) -> FastAPI:
        app = FastAPI(openapi_url=None)
        # Browsers keep tiles, and the next run may have another map.
        tile_url = f"/tiles/{secrets.token_hex(4)}/{{z}}/{{x}}/{{y}}"
        tile_pool = ThreadPoolExecutor(
            1
        )  # however many viewers pan, the agent keeps the other cores

        @app.get("/picture")
        async def live_preview(after: int | None = None) -> Response:
            preview = await self.previews.after(after)
            return _preview_response(preview, self.previews.age_s)

        @app.get("/picture/{number}")
        async def candidates_preview(number: int) -> Response:
            entry = self.store.entries.get(number)
            return _preview_response(entry.preview if entry else None)

        @app.get(tile_url)
        async def tile(z: int, x: int, y: int) -> Response:
            if self._tiles is None:
                return Response(status_code=404)
            try:
                drawn = await self._loop.run_in_executor(tile_pool, self._tiles.tile, z, x, y)
            except MapError as error:
                return Response(str(error), 500)
            if drawn is None:
                return Response(status_code=404)
            return Response(drawn, 200, {"Cache-Control": "private, max-age=86400"}, "image/webp")

        @app.get("/objects.{kind}")
        async def objects(kind: Literal["csv", "geojson", "kml"]) -> Response:
            name = f"objects-{datetime.now(timezone.utc):%Y%m%d-%H%M%S}Z.{kind}"
            headers = _NO_STORE | {"Content-Disposition": f'attachment; filename="{name}"'}
            return Response(download(self.store, kind), 200, headers, _MEDIA_TYPES[kind])

        @ui.page("/")
        async def page() -> None:
            await Page(self.store, self._tiles, tile_url).run()

        ui.run_with(
            app,
            title="MoPT console",
            favicon="🎯",
            language="en-US",
            tailwind=False,
            reconnect_timeout=10,
            binding_refresh_interval=None,
            show_welcome_message=False,
        )
        return app


def _preview_response(preview: PreviewFrame | None, age_s: float = 0.0) -> Response:
    if preview is None:
        return Response(status_code=204, headers=_NO_STORE)
    about = json.dumps(caption(preview) | {"age": round(age_s, 2)}, separators=(",", ":"))
    return Response(preview.jpeg, 200, _NO_STORE | {"X-Caption": about}, "image/jpeg")
