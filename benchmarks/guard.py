"""The guard's costs, each beside a direct connection in the same run. Exits 1 if a target is missed.

usage: guard.py [first_byte] [events] [streams] [stalled] [stop]
"""

import asyncio
import itertools
import json
import logging
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import asynccontextmanager, contextmanager, nullcontext, suppress
from pathlib import Path

import aiohttp
import psutil
from aiohttp import web
from costs.figures import SHEARPIN, row, timed

ROUTES = ("anthropic", "openai", "gemini", "discord", "telegram", "slack")
PATH = "/v1/chat/completions"
HEAD = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "m"}
EVENTS = 3000
"""In one reply: under the cap, and real prose, so that the detector reads all of it."""


def event(text):
    choice = {"index": 0, "delta": {"content": text}, "finish_reason": None}
    return f"data: {json.dumps(HEAD | {'choices': [choice]})}\n\n".encode()


def upstream(descriptor):
    """The model's name says what to send: so many events, with a pause between them."""
    prose = (Path(__file__).parents[1] / "docs/guard.md").read_text()
    events = [event(prose[start : start + 4]) for start in range(0, EVENTS * 4, 4)]
    # An HTTP chunk each, made beforehand: a real upstream does not share the guard's cores.
    chunks = [b"%x\r\n%s\r\n" % (len(data), data) for data in events]

    async def answer(http):
        count, pause, batch = json.loads((await http.json())["model"])
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(http)
        for start in range(0, count, batch):
            if http.transport:
                http.transport.write(b"".join(chunks[start : min(start + batch, count)]))
                await asyncio.sleep(pause)
        return response

    async def endless(http):
        response = web.StreamResponse()
        await response.prepare(http)
        with suppress(ConnectionError):
            while True:
                await response.write(b"".join(events))
                await asyncio.sleep(0)
        return response

    logging.disable()
    app = web.Application()
    app.router.add_get("/endless", endless)
    app.router.add_post(PATH, answer)
    web.run_app(app, sock=socket.socket(fileno=descriptor), print=None, access_log=None, backlog=1024)


def flooder(url):
    async def flood(session):
        while True:
            with suppress(aiohttp.ClientError):
                await read(session, url, 50)

    async def main():
        async with client() as session:
            await asyncio.gather(*(flood(session) for _ in range(200)))

    asyncio.run(main())


@asynccontextmanager
async def client():
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        yield session


def ask(session, url, count, pause=0, batch=1, prompt="Hi"):
    body = {
        "model": json.dumps([count, pause, batch]),
        "stream": True,
        "messages": [{"role": "user", "content": prompt}],
    }
    return session.post(url + PATH, json=body)


async def read(session, url, *script):
    async with ask(session, url, *script) as response:
        return await response.read()


@contextmanager
def child(*command, **more):
    with subprocess.Popen(command, **more) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def guard(direct, *command):
    """The guard's first process, and the address of its route."""
    upstreams = [f"--upstream={name}={direct}" for name in ROUTES]
    subprocess.run([SHEARPIN, "release"], stdout=subprocess.DEVNULL, check=True)
    with child(SHEARPIN, "guard", *upstreams, "--", *command, stderr=subprocess.PIPE, text=True) as process:
        url = process.stderr.readline().split()[-1]
        time.sleep(0.5)
        yield psutil.Process(process.pid), f"{url}/openai"


async def first_byte(direct, rounds=500):
    times = {}
    with guard(direct) as (_, guarded):
        async with client() as session:
            for url in [direct, guarded] * rounds:
                start = time.perf_counter()
                async with ask(session, url, 1) as response:
                    await response.content.readany()
                    times.setdefault(url, []).append((time.perf_counter() - start) * 1000)
                    await response.read()
    bare, ours = (statistics.median(times[url]) for url in (direct, guarded))
    return row("added to the first byte, ms", f"{ours:.2f} ms", f"direct {bare:.2f} ms", ours - bare, 3)


async def events(direct, replies=30):
    rates = []
    with guard(direct) as (_, guarded):
        async with client() as session:
            for url in (direct, guarded):
                start = time.perf_counter()
                for _ in range(replies):
                    body = await read(session, url, EVENTS, 0, 100)
                    assert body.count(b"\n\n") == EVENTS, "the reply was cut"
                rates.append(replies * EVENTS / (time.perf_counter() - start))
    bare, ours = rates
    return row("events a second, of 20,000", f"{ours:,.0f}", f"direct {bare:,.0f}", 20_000 / ours, 1)


async def streams(direct, count=200):
    """Each is a whole reply, and they all run at once."""
    with guard(direct, "sleep", "600") as (watchdog, guarded):
        family = [watchdog, *(each for each in watchdog.children(recursive=True) if each.name() != "sleep")]
        (proxy,) = (each for each in family if "guard.proxy" in " ".join(each.cmdline()))
        rest, peak, total = proxy.memory_info().rss, 0, 0
        async with client() as session:
            replies = asyncio.gather(
                *(read(session, guarded, EVENTS, 0.2, 30, "word " * 2000) for _ in range(count))
            )
            while not (await asyncio.wait([replies], timeout=0.5))[0]:
                peak = max(peak, proxy.memory_info().rss)
                total = max(total, sum(shared_once(each) for each in family))
            assert all(body.count(b"\n\n") == EVENTS for body in replies.result())
    print(
        f"{f'all {len(family)} processes of the guard':<32}{total / 1e6:.0f} MB, with shared pages counted once"
    )
    return row(
        f"proxy with {count} streams, MB",
        f"{peak / 1e6:.0f} MB",
        f"at rest {rest / 1e6:.0f} MB",
        peak / 1e6,
        80,
    )


def shared_once(process):
    memory = process.memory_full_info()
    return getattr(memory, "pss", memory.uss)


async def stalled(direct, count=50):
    """Clients that never read, of streams that never end and that the cap does not apply to."""
    with guard(direct) as (watchdog, guarded):
        (proxy,) = watchdog.children()
        async with client() as session:
            responses = [await session.get(f"{guarded}/endless") for _ in range(count)]
            await asyncio.sleep(3)
            early = proxy.memory_info().rss
            await asyncio.sleep(6)
            late = proxy.memory_info().rss
            for response in responses:
                response.close()
    return row(
        "stalled clients, later", f"{late / 1e6:.0f} MB", f"earlier {early / 1e6:.0f} MB", late / early, 1.05
    )


async def stop(direct, rounds=5):
    times = {False: [], True: []}
    for flooded in itertools.islice(itertools.cycle(times), rounds * 2):
        with guard(direct, "sleep", "600") as (watchdog, guarded):
            family = watchdog.children(recursive=True)
            doomed = [
                each for each in family if each.name() == "sleep" or "guard.proxy" in " ".join(each.cmdline())
            ]
            with (
                child(sys.executable, __file__, "--flood", guarded, start_new_session=True)
                if flooded
                else nullcontext()
            ):
                time.sleep(2.5 if flooded else 0)
                times[flooded].append(timed([SHEARPIN, "stop"], "/"))
            assert len(doomed) == 2 and not psutil.wait_procs(doomed, 5)[1]
            watchdog.wait(30)
    rest, ours = (statistics.median(times[flooded]) * 1000 for flooded in times)
    return row("stop under a flood", f"{ours:.0f} ms", f"at rest {rest:.0f} ms", ours / rest, 2)


def main():
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as scratch, socket.create_server(("127.0.0.1", 0)) as server:
        os.environ["SHEARPIN_HOME"] = scratch
        direct, descriptor = f"http://127.0.0.1:{server.getsockname()[1]}", server.fileno()
        with child(
            sys.executable,
            __file__,
            "--upstream",
            str(descriptor),
            pass_fds=[descriptor],
            start_new_session=True,
        ):
            chosen = [
                each
                for each in (first_byte, events, streams, stalled, stop)
                if each.__name__ in sys.argv[1:] or not sys.argv[1:]
            ]
            met = [asyncio.run(measure(direct)) for measure in chosen]
    sys.exit(not all(met))


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--upstream", number]:
            upstream(int(number))
        case ["--flood", address]:
            flooder(address)
        case _:
            main()
