import pytest
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route, WebSocketRoute
from starlette.testclient import TestClient
from starlette.websockets import WebSocketDisconnect

from mopt_ros.console.access import AccessMiddleware, check_token
from mopt_ros.errors import InputError

TOKEN = "grüne Wiese & 7 Kühe"


def client(host, token=""):
    async def socket(websocket):
        await websocket.accept()
        await websocket.close()

    routes = [WebSocketRoute("/socket", socket), Route("/{any:path}", lambda _: Response("secret"))]
    guard = AccessMiddleware(Starlette(routes=routes), token)
    return TestClient(guard, "http://drone.test", headers={"Host": host})


def gets_in(visitor, **headers):
    """Whether the picture and the WebSocket are open to it. They must agree."""
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    readable = visitor.get("/picture", headers=headers).text == "secret"
    try:
        with visitor.websocket_connect("ws://drone.test/socket", headers=headers):
            assert readable
    except WebSocketDisconnect:
        assert not readable
    return readable


@pytest.mark.parametrize("host", ["127.0.0.1:8080", "localhost:9000", "LOCALHOST", "[::1]:8080"])
def test_this_machine_needs_no_token(host):
    assert gets_in(client(host), origin=f"http://{host}", sec_fetch_site="same-origin")


@pytest.mark.parametrize("host", ["other.test:8080", "127.0.0.1.other.test", "localhost.test", ""])
def test_a_name_that_was_pointed_at_this_machine_is_refused(host):
    assert not gets_in(client(host), origin=f"http://{host}")
    assert not gets_in(client(host))


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "http://other.test"},
        {"origin": "http://localhost:8081"},
        {"origin": "null"},
        {"sec_fetch_site": "cross-site", "sec_fetch_dest": "image"},
        {"sec_fetch_site": "same-site", "sec_fetch_dest": "script"},
        {"sec_fetch_site": "cross-site", "sec_fetch_dest": "document"},
    ],
)
@pytest.mark.parametrize("token", ["", TOKEN])
def test_other_sites_are_refused_even_in_a_browser_that_is_logged_in(headers, token):
    visitor = client("localhost:8080", token)
    visitor.post("/", data={"token": token})
    assert gets_in(visitor)
    assert not gets_in(visitor, **headers)


def test_other_sites_may_link_to_the_page_but_not_embed_it():
    visitor, site = client("localhost"), {"Sec-Fetch-Site": "cross-site"}
    assert visitor.get("/", headers=site | {"Sec-Fetch-Dest": "iframe"}).status_code == 403
    response = visitor.get("/", headers=site | {"Sec-Fetch-Dest": "document"})
    assert response.text == "secret"
    # Over plain HTTP to another machine, browsers send no Sec-Fetch headers. These still hold.
    assert "frame-ancestors 'none'" in response.headers["Content-Security-Policy"]
    assert response.headers["Cross-Origin-Resource-Policy"] == "same-origin"


def test_only_the_token_opens_a_console_that_has_one():
    visitor = client("drone.test", TOKEN)
    assert not gets_in(visitor)
    assert not gets_in(client("localhost", TOKEN))
    for wrong in "", TOKEN[:-1], TOKEN.upper():
        assert visitor.post("/", data={"token": wrong}).status_code == 401
    assert visitor.post("/", content=b"\xff" * 10**5).status_code == 413
    assert not gets_in(visitor)
    response = visitor.post("/", data={"token": f"{TOKEN} "}, follow_redirects=False)
    assert "httponly" in response.headers["Set-Cookie"].lower()
    assert gets_in(visitor)
    cookie = response.headers["Set-Cookie"].partition(";")[0]
    assert gets_in(client("drone.test", TOKEN), cookie=cookie)
    assert not gets_in(client("drone.test", TOKEN), cookie=cookie[:-1])
    assert not gets_in(client("drone.test", f"{TOKEN}!"), cookie=cookie)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1", "drone.test", "0", ""])
def test_any_address_but_loopback_needs_a_long_token(host):
    with pytest.raises(InputError, match="needs a token: set MOPT_CONSOLE_TOKEN"):
        check_token(host, "")
    with pytest.raises(InputError, match="16 characters"):
        check_token(host, "1234")
    check_token(host, TOKEN)
