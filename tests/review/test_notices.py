"""`notify`, through the real Apprise."""

import importlib.util
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from project import COUNTING, turns

import shearpin
from shearpin.core.errors import MachineError, UsageError
from shearpin.core.spec import Spec
from shearpin.loop.review import apprise_sender, escape, notifications, rate_limit

SECRET = "s3cr3t-path"
CALLS = (
    "@everyone @here <@123> <@&45> <!channel> <!subteam^S1> @durov [you](tg://user?id=1) <https://a.b|bank>"
)


@pytest.fixture
def service():
    """Takes what Apprise posts to `json://`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.heard.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(500 if "broken" in self.path else 200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.heard, server.url = [], f"json://127.0.0.1:{server.server_port}/{SECRET}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def state(project, monkeypatch):
    for name in ("HOME", "SHEARPIN_HOME", "SHEARPIN_WORK"):
        monkeypatch.setenv(name, project.env[name])


def spec_text(*destinations):
    return f"{COUNTING['loop.toml']}[review]\nnotify = {json.dumps(destinations)}\n"


def spec(*destinations):
    return Spec(goal="Count down", done="true", review={"notify": destinations})


def leaks(project, *results):
    stored = [path.read_bytes() for path in project.state.rglob("*") if path.is_file()]
    return [
        text for text in (*stored, *((r.out + r.err).encode() for r in results)) if SECRET.encode() in text
    ]


@pytest.mark.slow
def test_each_outcome_is_one_message_and_the_url_stays_secret(project, service):
    project.commit(COUNTING | {"loop.toml": spec_text("env:TEAM")})
    project.env |= {"TEAM": service.url, "COPY": f"--to {service.url}"}
    agent = turns("env > seen; echo 4 > n; echo 'Which way, @everyone?' > $SHEARPIN_QUESTION", "echo 0 > n")
    first, second = project.run(agent), project.shearpin("resume", "--answer", "Down", "--json")
    assert [message["title"].split(":")[0] for message in service.heard] == ["ESCALATED", "PASSED"]
    assert "Which way, @\u200beveryone?" in service.heard[0]["message"]
    assert second.json["branch"] in service.heard[1]["message"]
    assert "SHEARPIN_TURN" in project.show(second, "seen") and SECRET not in project.show(second, "seen")
    assert not leaks(project, first, second)


@pytest.mark.slow
def test_a_url_in_the_spec_is_not_recorded_and_still_serves_a_resume(project, service):
    project.commit(COUNTING | {"loop.toml": spec_text(service.url)})
    first = project.run(turns("cat loop.toml; echo 4 > n", "cat loop.toml; echo 0 > n"), "--max-turns", 1)
    second = project.shearpin("resume", "--max-turns", 2)
    assert (first.code, second.code, len(service.heard)) == (3, 0, 2)
    assert not leaks(project, first, second)


@pytest.mark.slow
def test_failures_are_reported_and_change_nothing_else(project, service):
    destinations = (
        f"{service.url}/broken",
        f"nonsense://{SECRET}",
        "env:UNSET",
        service.url.replace("json", "http"),
    )
    run = project.commit(COUNTING | {"loop.toml": spec_text(*destinations)}).run("echo 0 > n")
    assert (run.code, project.show(run, "n"), len(service.heard)) == (0, "0", 2)
    report = project.shearpin("report")
    for failure in (
        "destination 1: the service refused",
        "destination 2: Apprise does not know",
        "env:UNSET: that",
    ):
        assert report.out.count(f"Could not notify {failure}") == 1
    assert run.err.index("env:UNSET") < run.err.index("Baseline") and not leaks(project, run, report)


def test_a_missing_extra_gives_its_install_command_before_any_turn(project, monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None if name == "apprise" else find(name))
    project.commit(COUNTING | {"loop.toml": f"agent.command = 'echo 0 > n'\n{spec_text('env:TEAM')}"})
    monkeypatch.chdir(project.root)
    with pytest.raises(MachineError, match=r'pip install ".\[notify\]"'):
        shearpin.run(shearpin.load("loop.toml"))
    assert not list(project.state.glob("runs/*"))


def test_a_service_that_never_answers_is_given_up_on(monkeypatch):
    monkeypatch.setattr(apprise_sender, "TIME_LIMIT", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        failures = notifications.notify(
            spec(f"json://127.0.0.1:{deaf.getsockname()[1]}/?rto=1000"), "Red", "Since noon"
        )
    assert failures == ["Could not notify destination 1: there was no answer in 0.3 seconds."]


@pytest.mark.slow
def test_repeats_and_floods_are_withheld_but_a_retry_is_not(service, monkeypatch):
    attempt = rate_limit.attempt
    monkeypatch.setattr(rate_limit, "attempt", lambda url, text: attempt(url, text, lambda: 0))
    assert all(
        "refused" in notifications.notify(spec(f"{service.url}/broken"), "Red", "Again")[0] for _ in range(2)
    )
    service.heard.clear()
    assert notifications.notify(spec(service.url), "Build 1", "failed") == []
    assert "repeats" in notifications.notify(spec(service.url), "Build 1", "Failed!")[0]
    for number in range(2, 6):
        rate_limit.attempt(service.url, f"Build {number}")
    assert all(
        "withheld" in notifications.notify(spec(service.url), f"Build {n}", "failed")[0] for n in (6, 7)
    )
    assert [message["title"] for message in service.heard] == ["Build 1", "Shearpin is withholding notices"]


def test_the_limit_is_shared_by_all_who_send_at_once():
    allowed = []

    def send(number):
        allowed.append(rate_limit.attempt("json://a", f"Build {number} failed", lambda: 100).allowed)

    threads = [threading.Thread(target=send, args=[number]) for number in range(12)]
    for step in ("start", "join"):
        for thread in threads:
            getattr(thread, step)()
    assert (len(allowed), sum(allowed)) == (12, 5)
    assert rate_limit.attempt("json://b", "Build 1 failed", lambda: 100).allowed
    assert not rate_limit.attempt("json://a", "Build 20 failed", lambda: 150).allowed
    assert rate_limit.attempt("json://a", "Build 21 failed", lambda: 211).allowed


def test_a_damaged_record_or_a_clock_set_back_silences_nothing(project):
    assert rate_limit.attempt("json://a", "Red", lambda: 100).allowed
    assert rate_limit.attempt("json://a", "Red", lambda: 50).allowed
    (record,) = project.state.glob("notices/*")
    record.write_text('[[50, "Re')
    assert rate_limit.attempt("json://a", "Red", lambda: 51).allowed


@pytest.mark.slow
@pytest.mark.parametrize(
    "url",
    [
        f"discord://1234567890/{'a' * 64}?format=markdown",
        f"discord://1234567890/{'a' * 64}",
        "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ",
        "tgram://123456789:abcdefg_hijklmnop/100",
    ],
)
def test_no_service_is_sent_a_live_mention(url, monkeypatch):
    """Their hosts are fixed in Apprise, so each request is taken before it leaves."""
    import apprise
    import requests

    sent = []

    def take(_, request, **__):
        sent.append(json.dumps(json.loads(request.body), ensure_ascii=False))
        raise requests.ConnectionError

    monkeypatch.setattr(requests.Session, "send", take)
    for text in (CALLS, escape.for_chat(CALLS)):
        apprise.Apprise(url).notify(title="Run", body=text, body_format=apprise.NotifyFormat.TEXT)
    raw, disarmed = sent
    assert "@everyone" in raw and "everyone" in disarmed
    assert not [live for live in ("@e", "@h", "@1", "@&", "@d", "<!", "<h", "](", "tg:/") if live in disarmed]


@pytest.mark.parametrize(
    "written", [f'"hooks.example.com/{SECRET}"', f'{{ url = "json://{SECRET}" }}', '"env:"', "[1]"]
)
def test_a_bad_destination_is_refused_without_being_quoted(project, written):
    project.write({"loop.toml": f"{COUNTING['loop.toml']}[review]\nnotify = {written}\n"})
    with pytest.raises(UsageError, match=r"loop.toml:6: review.notify") as refusal:
        shearpin.load(project.root / "loop.toml")
    assert SECRET not in str(refusal.value)
