"""The real SDKs and chat libraries, set up as docs/guard.md says."""

import asyncio
import itertools
import os
import subprocess

import pytest
from guard.guards import BOTS, read_documented_code
from guard.model_streams import APIS, endless, text
from guard.world import OWNER, ROUTES, TELEGRAM_TOKEN
from project import wait_for
from toolbox import clean_env, need

from shearpin.guard import routes

pytestmark = pytest.mark.slow
ASKED = [{"role": "user", "content": "Hello"}]
NOTICE = "[Shearpin cut this reply"


@pytest.fixture
def guarded(proxy, world, monkeypatch):
    """Provide a function that makes a proxy, and sets the variables that a guarded command would get."""

    def make(**settings):
        guard = proxy(**settings)
        variables = routes.plan_routes(
            guard.url, dict.fromkeys(ROUTES, world.url), {}, routes.ROUTES
        ).variables
        for name in [
            name for name in os.environ if name.startswith(("ANTHROPIC", "OPENAI", "GOOGLE", "GEMINI"))
        ]:
            monkeypatch.delenv(name)
        for name, value in (variables | {"NO_PROXY": "*", "no_proxy": "*"}).items():
            monkeypatch.setenv(name, value)
        guard.variables = variables
        return guard

    return make


def anthropic_reply(stream):
    import anthropic

    with anthropic.Anthropic(api_key="dummy") as client:
        asked = {"model": "m", "max_tokens": 8000, "messages": ASKED}
        if stream:
            with client.messages.stream(**asked) as events:
                message = events.get_final_message()
        else:
            message = client.messages.create(**asked)
    assert message.stop_reason == "end_turn" and {block.type for block in message.content} == {"text"}
    return "".join(block.text for block in message.content)


def chat_reply(stream):
    import openai

    with openai.OpenAI(api_key="dummy") as client:
        if stream:
            with client.chat.completions.stream(
                model="m", messages=ASKED, stream_options={"include_usage": True}
            ) as events:
                completion = events.get_final_completion()
        else:
            completion = client.chat.completions.parse(model="m", messages=ASKED)
    (choice,) = completion.choices
    assert (choice.finish_reason, choice.message.role) == ("stop", "assistant")
    assert completion.usage and not choice.message.tool_calls
    return choice.message.content


def responses_reply(stream):
    import openai

    with openai.OpenAI(api_key="dummy") as client:
        if stream:
            with client.responses.stream(model="m", input=ASKED) as events:
                numbers = [event.sequence_number for event in events]
                response = events.get_final_response()
            assert numbers == list(range(len(numbers)))
        else:
            response = client.responses.create(model="m", input=ASKED)
    assert response.status == "completed" and {item.type for item in response.output} == {"message"}
    return response.output_text


def gemini_reply(stream):
    from google import genai

    with genai.Client(api_key="dummy") as client:
        asked = {"model": "m", "contents": "Hello"}
        chunks = (
            list(client.models.generate_content_stream(**asked))
            if stream
            else [client.models.generate_content(**asked)]
        )
    assert chunks[-1].candidates[0].finish_reason == "STOP" and not any(
        chunk.function_calls for chunk in chunks
    )
    return "".join(chunk.text or "" for chunk in chunks)


REPLIES = {
    "anthropic": anthropic_reply,
    "chat": chat_reply,
    "responses": responses_reply,
    "gemini": gemini_reply,
}


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("api", APIS)
def test_an_sdk_takes_every_cut_for_a_finished_reply_and_does_not_retry_the_refusal(
    guarded, world, api, stream
):
    guarded(model={"max_output_tokens": 100, "thinking_tokens": 50, "max_cuts": 5})
    assert REPLIES[api](stream) == "Hello there."
    world.limited = True
    assert REPLIES[api](stream).startswith(f"Hello there.\n\n{NOTICE}")
    world.reply = lambda: [*text("First."), ("call", '{"half": "a ca')]
    assert NOTICE in REPLIES[api](stream)
    for kind in ("text", "call", "thought"):
        world.reply = lambda kind=kind: itertools.chain(text("First."), endless(kind))
        assert (reply := REPLIES[api](stream)).startswith("First.") and NOTICE in reply
    guard_requests = len(world.requests)
    with pytest.raises(Exception, match="Do not retry"):
        REPLIES[api](stream)
    assert len(world.requests) == guard_requests


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("api", APIS)
def test_an_sdk_takes_a_reply_that_the_guard_made_up_whole(guarded, world, api, stream, monkeypatch):
    from shearpin.guard.proxy import model_handler
    from shearpin.guard.reply import Cut

    guard = guarded(model={"max_cuts": 1})
    monkeypatch.setattr(model_handler, "find_cycle", lambda *_: Cut("cycle", "it went round"))
    assert REPLIES[api](stream) == f"{NOTICE}: it went round.]"
    with pytest.raises(Exception, match="Do not retry"):
        REPLIES[api](stream)
    assert (world.requests, len(guard.events_of_kind("refused"))) == ([], 1)


def assert_held_to_five(guard, world, refusals, attempts=8):
    """Check the limit of five messages, and that the client did not retry any refused message."""
    assert (len(world.texts()), len(world.texts(notices=True))) == (5, 1)
    assert refusals == len(guard.events_of_kind("withheld")) == attempts - 5


async def collect_refusals(send, error):
    refused = 0
    for number in range(8):
        try:
            await send(f"Message {number}")
        except error:
            refused += 1
    return refused


def test_discord_py(guarded, world, monkeypatch):
    import discord

    guard, heard = guarded(owners=[OWNER]), []
    monkeypatch.setattr(discord.http.Route, "BASE", "")
    monkeypatch.setattr(discord.gateway.DiscordWebSocket, "DEFAULT_GATEWAY", None)
    exec(read_documented_code("**discord.py**"), {})

    async def main():
        client = discord.Client(intents=discord.Intents.default(), guild_ready_timeout=0.01)

        @client.event
        async def on_message(message):
            heard.append(message.content)

        async with client:
            await client.login("dummy")
            running = asyncio.create_task(client.connect())
            await client.wait_until_ready()
            assert str(client.ws.gateway).startswith(guard.url.replace("http", "ws"))
            world.drop_sockets(4000)
            await asyncio.to_thread(
                wait_for, lambda: {"op": 6}.items() <= world.from_bot[-1].items() and world.sockets
            )
            world.say("discord", "Hello")
            await asyncio.to_thread(wait_for, lambda: heard)
            refused = await collect_refusals(client.get_partial_messageable(7).send, discord.Forbidden)
        await running
        return refused

    assert_held_to_five(guard, world, asyncio.run(main()))
    assert heard == ["Hello"] and len(guard.events_of_kind("heard")) == 1
    assert any("zlib-stream" in path for _, path, _ in world.requests)


def test_python_telegram_bot(guarded, world):
    import telegram

    guard, names = guarded(), {"token": TELEGRAM_TOKEN}
    exec(read_documented_code("**python-telegram-bot**"), names)

    async def main():
        async with names["bot"] as bot:
            world.say("telegram", "Hello")
            assert [update.message.text for update in await bot.get_updates()] == ["Hello"]
            await bot.send_document(7, b"data", caption="A file", filename="a.txt")
            return await collect_refusals(
                lambda message: bot.send_message(7, message), telegram.error.BadRequest
            )

    assert_held_to_five(guard, world, asyncio.run(main()), attempts=9)
    assert guard.events_of_kind("heard")


def test_slack_sdk(guarded, world):
    from slack_sdk.errors import SlackApiError
    from slack_sdk.http_retry import all_builtin_retry_handlers
    from slack_sdk.socket_mode import SocketModeClient

    guard, names, heard = guarded(), {"token": "xoxb-dummy"}, []
    exec(read_documented_code("**slack_sdk**"), names)
    (client := names["client"]).retry_handlers = all_builtin_retry_handlers()
    socket = SocketModeClient("xapp-dummy", web_client=client)
    socket.socket_mode_request_listeners.append(
        lambda _, request: heard.append(request.payload["event"]["text"])
    )
    try:
        socket.connect()
        wait_for(lambda: world.sockets)
        world.say("slack", "Hello", "U1", "C7")
        assert wait_for(lambda: heard) == ["Hello"] and guard.events_of_kind("heard")
    finally:
        socket.close()

    async def send(message):
        client.chat_postMessage(channel="C7", text=message)

    assert_held_to_five(guard, world, asyncio.run(collect_refusals(send, SlackApiError)))


NODE = {
    "**discord.js**": (
        'const { Client } = require("discord.js"), intents = [];',
        'await client.login("dummy"); const channel = await client.channels.fetch("7"), send = (t) => channel.send(t);',
    ),
    "**grammY**": ('const { Bot } = require("grammy");', "const send = (t) => bot.api.sendMessage(7, t);"),
    "**@slack/web-api**": (
        'const { WebClient } = require("@slack/web-api");',
        'const send = (text) => client.chat.postMessage({ channel: "C7", text });',
    ),
}


@pytest.mark.parametrize("library", NODE)
def test_a_node_library(guarded, world, tmp_path, library):
    need((BOTS / "stamp").exists(), "the test tools' chat libraries")
    guard, (imports, sender) = guarded(), NODE[library]
    script = f"""{imports} const token = "{TELEGRAM_TOKEN}"; {read_documented_code(library)}
    (async () => {{
      {sender}
      let refused = 0;
      for (let n = 0; n < 8; n++) await send(`Message ${{n}}`).catch(() => refused++);
      process.exit(refused);
    }})();"""
    env = clean_env(tmp_path) | guard.variables
    done = subprocess.run(
        [BOTS / "node/bin/node", "-e", script], cwd=BOTS, env=env, capture_output=True, timeout=120
    )
    assert done.returncode == 3, done.stderr.decode()
    assert_held_to_five(guard, world, done.returncode)
