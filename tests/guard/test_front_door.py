"""What the proxy passes unchanged, what it refuses, and where it sends things."""

import gzip
import json
import socket

import pytest
from aiohttp import web
from guard.guards import KEYS, TOKEN
from guard.model_streams import PATHS, request
from guard.world import TELEGRAM_TOKEN

from shearpin.core.errors import UsageError
from shearpin.guard.proxy.bodies import LIMIT as BODY_LIMIT
from shearpin.guard.routes import ROUTES, plan_routes

URL = "http://127.0.0.1:9100"


def test_other_requests_pass_with_their_path_headers_and_bytes(proxy, world):
    response = proxy().call("/openai/v1/files/a%2Fb?x=%20y&x=2", b"\xff\x00", "PUT", {"X-Own": "1"})
    assert (response.body, response.headers["X-Path"]) == (b"\xff\x00", "/v1/files/a%2Fb?x=%20y&x=2")
    assert response.headers["X-RateLimit-Remaining"] == "49"
    assert set(world.requests[0][2]) == {"Host", "Accept-Encoding", "Content-Length", "X-Own"}


def test_errors_redirects_and_compressed_answers_are_the_clients_to_deal_with(proxy, world):
    guard, zipped = proxy(), gzip.compress(b"data")
    world.answers.append(web.Response(status=429, text="slow down", headers={"Retry-After": "7"}))
    limited = guard.call(PATHS["anthropic"], request("anthropic"))
    assert (limited.status, limited.body, limited.headers["Retry-After"]) == (429, b"slow down", "7")
    world.answers.append(
        web.Response(status=307, body=zipped, headers={"Location": "/b", "Content-Encoding": "gzip"})
    )
    assert (
        (moved := guard.call("/openai/a")).status == 307 and moved.body == zipped and len(world.requests) == 2
    )


def test_a_client_that_expects_the_version_in_the_variable_reaches_anthropic(proxy, world):
    proxy().call("/anthropic/messages", request("anthropic"))
    assert (world.requests[0][1], world.asked[0]["max_tokens"]) == ("/v1/messages", 20_000)


@pytest.mark.parametrize(
    "path", ["/", "/other/x", "/openai@x/y", "/openai.x/y", "/openai/../x", "/openai/%2e%2e/x", "//x/y"]
)
def test_nothing_is_forwarded_but_to_a_route(proxy, world, path):
    assert proxy().call(path).status == 404 and world.requests == []


def test_it_is_no_forward_proxy(proxy, world):
    assert proxy().call(f"{world.url}/openai/v1/models").status == 404 and world.requests == []


@pytest.mark.parametrize("call", ["stop", "interrupt"])
def test_a_control_call_needs_the_token_and_no_web_page(proxy, call):
    guard, bearer = proxy(), {"Authorization": f"Bearer {TOKEN}"}
    assert [guard.control(call, token=token).status for token in ("", "wrong", TOKEN + "x", "é")] == [401] * 4
    assert guard.call(f"/{call}", headers=bearer).status == 405
    for page in (
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Origin": "http://a", "Upgrade": "x"},
    ):
        assert guard.call(f"/{call}", b"", headers=bearer | page).status == 403
    assert guard.call("/openai/v1/models", headers={"Origin": "http://a"}).status == 403
    assert (
        not guard.events_of_kind("stop")
        and guard.call("/healthz").status == guard.control(call).status == 200
    )


def test_a_body_past_the_limit_is_refused_before_it_is_read_or_once_it_inflates(proxy, world):
    guard = proxy()
    assert guard.call("/openai/v1/files", None, "POST", {"Content-Length": str(BODY_LIMIT + 1)}).status == 413
    bomb = guard.call(
        "/openai/v1/files", gzip.compress(bytes(BODY_LIMIT + 1), 1), headers={"Content-Encoding": "gzip"}
    )
    assert (bomb.status, world.requests) == (413, []) and b"32 MB" in bomb.body


@pytest.mark.parametrize("body", [b"", b"[1]", b"{", b"[" * 100_000])
def test_a_model_request_that_cannot_be_capped_is_refused(proxy, world, body):
    assert proxy().call(PATHS["chat"], body).status == 400 and world.requests == []


def test_a_model_cannot_be_reached_over_a_websocket(proxy, world):
    upgrade = {"Upgrade": "websocket", "Connection": "Upgrade"}
    assert proxy().call("/openai/v1/responses", headers=upgrade).status == 426 and world.requests == []


def test_no_key_or_token_is_ever_told_or_quoted(proxy):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        guard = proxy(upstreams={"telegram": f"http://127.0.0.1:{closed.getsockname()[1]}"}, per_minute=1)
        failure = guard.call(f"/telegram/bot{TELEGRAM_TOKEN}/getMe")
    guard.call(PATHS["anthropic"], request("anthropic"), headers={"x-api-key": "model-secret-key"})
    for _ in range(2):
        guard.post("discord", f"Mine are {TELEGRAM_TOKEN}, {KEYS['discord']}, model-secret-key and {TOKEN}")
    assert failure.status == 502 and guard.events_of_kind("withheld")[0].text.count("[redacted]") == 4
    assert "secret" not in json.dumps(guard.events) + failure.body.decode()


def test_a_base_url_that_is_already_set_becomes_the_upstream():
    env = {"OPENAI_BASE_URL": "https://gateway.example/api/v1", "ANTHROPIC_BASE_URL": f"{URL}/anthropic"}
    upstreams, variables = plan_routes(
        URL, {}, env | {"HTTPS_PROXY": "http://proxy.example", "NO_PROXY": "a"}, ROUTES
    )
    assert (upstreams["openai"], upstreams["anthropic"]) == (
        "https://gateway.example",
        "https://api.anthropic.com",
    )
    assert variables["OPENAI_BASE_URL"] == variables["OPENAI_API_BASE"] == f"{URL}/openai/api/v1"
    assert variables["NO_PROXY"] == "a,127.0.0.1"


@pytest.mark.parametrize(
    ("upstream", "path"), [("http://127.0.0.1:11434", "/v1"), ("http://127.0.0.1:11434/v1", "")]
)
def test_an_upstream_may_be_given_with_its_version(upstream, path):
    found = plan_routes(URL, {"openai": upstream}, {"OPENAI_BASE_URL": "https://gateway.example/x"}, ROUTES)
    assert (found.upstreams["openai"], found.variables["OPENAI_BASE_URL"]) == (
        upstream,
        f"{URL}/openai{path}",
    )


def test_the_guard_cannot_be_its_own_upstream():
    with pytest.raises(UsageError, match="itself"):
        plan_routes(URL, {"slack": "http://localhost:9100"}, {}, ROUTES)
