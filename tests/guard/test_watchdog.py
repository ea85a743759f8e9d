"""These tests run the real `shearpin guard` command, with real processes to kill."""

import http.client
import json
import os
import re
import signal
import socket
import ssl
import subprocess
import threading
from contextlib import suppress

import pytest
from guard.guards import python
from guard.model_streams import PATHS, endless, request
from guard.world import OWNER, ROUTES, TELEGRAM_TOKEN
from project import wait_for
from toolbox import tool

from shearpin.system.process import process_tree

slow = pytest.mark.slow
STUBBORN = """
trap '' TERM INT HUP
(setsid env -i sh -c 'trap "" TERM; echo $$ >> "$0"; exec sleep 600' $OUT/pids &)
echo $$ >> $OUT/pids; exec sleep 600
"""


def start_stubborn_command(guard, project, **more):
    """Guard a command that has escaped from its parent. Return the guard, and the command's processes."""
    pids = project.out / "pids"
    pids.write_text("")
    started = guard("sh", "-c", STUBBORN, "--token", "secret-token", TELEGRAM_TOKEN, **more)
    wait_for(lambda: len(pids.read_text().split()) == 2)
    return started, [process_tree.identify(int(pid)) for pid in pids.read_text().split()]


def are_all_dead(family):
    return not any(map(process_tree.is_alive, family))


def refuses_connections(guard):
    with pytest.raises(ConnectionError):
        guard.call("/healthz")
    return True


def test_the_watchdog_kills_a_flood_and_the_report_keeps_what_was_withheld(guard, project, world):
    started, family = start_stubborn_command(guard, project)
    with suppress(ConnectionError, http.client.HTTPException):
        for number in range(11):
            started.post("telegram", f"Message {number} \x1b[2J[bold] of {TELEGRAM_TOKEN}")
    end = started.finish()
    assert (end.code, are_all_dead(family), len(world.texts()), len(world.texts(notices=True))) == (
        5,
        True,
        5,
        1,
    )
    assert "off  owner's interrupt  set chat.owners" in end.err and "on   watchdog" in end.err
    report = started.report()
    assert (report["outcome"], report["latched"], report["routes"]["telegram"]["requests"]) == (
        "stopped",
        True,
        11,
    )
    assert [entry["text"].split()[1] for entry in report["withheld"]] == [
        str(number) for number in range(5, 11)
    ]
    assert "loop of its own" in report["cause"] and sum(rate["sent"] for rate in report["rates"]) == 5
    shown = project.shearpin("report", "--withheld").out
    assert "Message 10 [bold] of [redacted]" in shown
    stored = "".join(path.read_text() for path in project.state.rglob("*") if path.is_file())
    assert "secret-token" not in stored + end.err + shown
    assert report["command"] == "sh -c … --token …" and project.shearpin(*started.arguments).code == 5


@slow
@pytest.mark.parametrize("frozen", ["proxy", "supervisor"])
def test_stop_needs_neither_the_proxy_nor_the_watchdog(guard, project, world, frozen):
    world.reply, world.pause = endless, 0.05
    started, family = start_stubborn_command(guard, project)
    with started.open(PATHS["chat"], request("chat")):
        os.kill(started.live[frozen][0], signal.SIGSTOP)
        assert project.shearpin("stop", "--json").json["stopped"] == [started.id]
        assert are_all_dead(family)
        wait_for(lambda: not world.streaming, 20)
    assert refuses_connections(started) and started.finish().code == 5


@slow
def test_after_a_stop_under_a_flood_no_request_leaves(guard, project, world):
    started, over = guard("sleep", "600"), threading.Event()

    def flood():
        while not over.is_set():
            with suppress(OSError, http.client.HTTPException):
                started.call("/openai/v1/models")

    threads = [threading.Thread(target=flood) for _ in range(8)]
    try:
        for thread in threads:
            thread.start()
        wait_for(lambda: len(world.requests) > 100)
        assert project.shearpin("stop").code == 0
        # Each thread may have had one request on the wire.
        seen = len(world.requests) + len(threads)
        assert started.finish().code == 5 and len(world.requests) <= seen
    finally:
        over.set()
        for thread in threads:
            thread.join()


@slow
def test_a_latch_blocks_only_its_own_guard_until_release_and_stop_all_blocks_all(guard, project):
    one, other = guard("sleep", "601"), guard("sleep", "602")
    assert project.shearpin("stop", one.id).code == 0 and one.finish().code == 5
    assert other.call("/healthz").status == 200
    again = project.shearpin(*one.arguments)
    assert again.code == 5 and f"shearpin release {one.id}" in again.err
    listed = project.shearpin("status").out
    assert "stopped, latched" in listed and "ANY ROUTE" in listed
    assert project.shearpin("stop", "--all").code == 0 and other.finish().code == 5
    assert project.shearpin("guard", "--", "true").code == 5
    assert sorted(project.shearpin("release", "--json").json["guards"]) == sorted([one.id, other.id])
    assert guard("sleep", "601").id == one.id


@slow
def test_the_bot_cannot_release_and_its_status_and_output_are_the_guards(guard, project):
    end = guard(
        "sh",
        "-c",
        'sleep 0.5; echo "$SHEARPIN_GUARD_URL"; env -u SHEARPIN_GUARD_URL shearpin release; exit 4$?',
    ).finish()
    assert end.code == 42 and end.out.startswith("http://127.0.0.1:") and end.out.count("\n") == 1
    assert "no request has come through the guard" in end.err


@slow
@pytest.mark.parametrize(
    ("victim", "code", "outcome"), [("proxy", 6, "error"), ("supervisor", -9, "interrupted")]
)
def test_when_one_of_its_processes_dies_the_traffic_and_the_command_end(
    guard, project, victim, code, outcome
):
    started, family = start_stubborn_command(guard, project)
    os.kill(started.live[victim][0], signal.SIGKILL)
    assert started.finish().code == code
    wait_for(lambda: are_all_dead([*family, process_tree.Process(*started.live["proxy"])]))
    assert refuses_connections(started)
    assert [(each["outcome"], each["latched"]) for each in project.shearpin("status", "--json").json] == [
        (outcome, False)
    ]


@slow
@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 5)])
def test_a_signal_kills_the_command_and_sets_no_latch(guard, project, number, code):
    started, family = start_stubborn_command(guard, project)
    started.process.send_signal(number)
    assert started.finish().code == code and are_all_dead(family) and not started.report()["latched"]


@slow
@pytest.mark.parametrize("wraps", [True, False])
def test_the_http_stop(guard, project, wraps):
    started, family = start_stubborn_command(guard, project) if wraps else (guard(), [])
    assert started.control("stop").status == 401
    assert json.loads(started.control("stop", token=started.token).body) == {"stopped": True}
    end = started.finish()
    assert (
        end.code == 5
        and are_all_dead(family)
        and started.report()["latched"]
        and started.token not in end.err
    )
    assert (started.folder / "token").stat().st_mode & 0o077 == 0


@slow
def test_with_no_command_to_kill_a_flood_only_opens_the_breaker(guard):
    started = guard()
    assert sum(started.post("discord", f"Message {number}") for number in range(30)) == 5
    assert started.post("discord", "Elsewhere", "8")


@slow
def test_the_stop_word_kills_a_hung_bot_and_is_not_obeyed_twice(guard, project, world):
    started, family = start_stubborn_command(guard, project, settings=f"[chat]\nowners = [{OWNER}]\n")
    started.post("telegram", "Working")
    world.say("telegram", "/stop")
    assert started.finish().code == 5 and are_all_dead(family) and "stop word" in started.report()["reason"]
    project.shearpin("release")
    again, family = start_stubborn_command(guard, project)
    assert b"/stop" in again.call(f"/telegram/bot{TELEGRAM_TOKEN}/getUpdates").body
    assert again.post("telegram", "Back again") and not are_all_dead(family)


@slow
def test_an_upstream_over_tls_is_checked_and_streams(guard, project, world):
    certificate, key = project.out / "certificate", project.out / "key"
    names = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    made = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", certificate, *names]
    subprocess.run([tool("openssl"), *made], check=True, capture_output=True)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate, key)
    world.reply, flags = endless, [f"--upstream=openai={world.serve(world.handle, tls)}"]
    assert guard(flags=flags).call(PATHS["chat"], request("chat")).status == 502
    assert len(guard(flags=flags, env={"SSL_CERT_FILE": str(certificate)}).ask("chat").split()) > 2000


CRASHES = """
import json, os, urllib.request
for number in range(9):
    body = json.dumps({"content": f"Message {os.getpid()} {number}"}).encode()
    url = os.environ["DISCORD_API_URL"] + "/channels/7/messages"
    urllib.request.urlopen(urllib.request.Request(url, body, {"Content-Type": "application/json"}))
"""


@slow
def test_a_bot_that_dies_of_the_refusal_gets_no_new_five_by_starting_again(project, world):
    flags = ["--name=bot", *(f"--upstream={name}={world.url}" for name in ROUTES)]
    assert [project.shearpin("guard", *flags, "--", *python(CRASHES)).code for _ in range(2)] == [1, 1]
    assert (len(world.texts()), len(world.texts(notices=True))) == (5, 1)
    report = project.shearpin("report", "bot", "--json").json
    assert (len(report["withheld"]), report["counts"]["sent"], report["earlier_counts"]["sent"]) == (2, 0, 5)
    assert "5 messages sent, 2 withheld" in project.shearpin("status", "bot").out
    assert re.search(r"bot +\S+ +5 +2 +0 ", project.shearpin("status").out)


HANGS = """
import http.server, os, sys, time
print("start", file=open(os.environ["OUT"] + "/starts", "a"), flush=True)
server = http.server.HTTPServer(("127.0.0.1", {port}), http.server.SimpleHTTPRequestHandler)
while not os.path.exists(os.environ["OUT"] + "/hang"):
    server.handle_request()
time.sleep(600)
"""


@slow
def test_a_command_that_stops_answering_is_restarted_a_bounded_number_of_times(guard, project):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    watch = f'[watch]\nping = "http://127.0.0.1:{port}/"\ntimeout = "3s"\nstartup = "4s"\nmax_restarts = 1\n'
    started = guard(*python(HANGS.format(port=port)), settings=watch)
    # Wait until well past both time limits, measured by the number of pings.
    answered = 0
    while answered < 12:
        answered += b'"GET / HTTP' in started.process.stderr.readline()
    assert (project.out / "starts").read_text() == "start\n"
    (project.out / "hang").touch()
    assert started.finish().code == 5 and (project.out / "starts").read_text() == "start\n" * 2
    assert (
        "hung" in (report := started.report())["cause"]
        and report["counts"]["restarts"] == 1
        and report["latched"]
    )


@slow
def test_the_meltdown(project):
    page = project.out / "page.html"
    unguarded, guarded, chat_only = project.shearpin("demo", "meltdown", "--json", "--html", page).json[
        "acts"
    ]
    # The demo's guard is gone, so no command that names it would work.
    for report in (chat_only["report"], page.read_text()):
        assert "The flood began" in report and not re.search(r"shearpin \w+ guard-", report)
    assert unguarded["messages"] > 200 and unguarded["words"] >= 30_000
    assert (
        guarded["messages"] <= 5 and "Shearpin cut" in guarded["last"] and "degenerated" in guarded["report"]
    )
    assert (chat_only["messages"], chat_only["notices"], chat_only["killed"]) == (5, 1, True)
    assert not project.state.exists()


@slow
def test_a_terminal_that_nobody_reads_does_not_keep_a_flood_alive(guard, project):
    started = guard("sh", "-c", "echo $$ > $OUT/pid; yes >&2")
    wait_for(lambda: (project.out / "pid").exists() and (project.out / "pid").read_text())
    command = process_tree.identify(int((project.out / "pid").read_text()))
    with suppress(ConnectionError, http.client.HTTPException):
        for number in range(11):
            started.post("discord", f"Message {number}")
    wait_for(lambda: are_all_dead([command]))
    assert started.finish().code == 5
