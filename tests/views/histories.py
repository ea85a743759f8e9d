"""Runs of any shape and length, made quickly: a real store and a real journal, with no agent or judge."""

import json
import os
import secrets
import subprocess
from html.parser import HTMLParser

from shearpin.core import events as ev
from shearpin.core.findings import Finding
from shearpin.core.spec import Spec
from shearpin.core.usage import Usage
from shearpin.core.verdict import CheckResult, ToolResult, Verdict
from shearpin.guard.folder import GuardFolder
from shearpin.guard.summary import GuardSummary, RouteTraffic, Safeguard
from shearpin.loop.run_folder import RunFolder

NOON = 1_800_014_400


def verdict(distance, *findings, command="./check.sh"):
    """A distance of None is a broken build. A whole verdict is returned as it is."""
    if isinstance(distance, Verdict):
        return distance
    crash = Finding(rule="syntax", message="invalid syntax") if distance is None else None
    readings = (ToolResult(tool="count", count=distance or 0),)
    check = CheckResult(command=command, passed=distance == 0, readings=readings, crash=crash, log="0.log")
    return Verdict(checks=(check,), findings=findings)


class History:
    """Needs SHEARPIN_HOME. A file is its text or bytes, or a pair of a git mode and those; None deletes it."""

    def __init__(self, files=None, distance=5, **spec):
        self.start = {"repo": "/home/me/shop", "folder": "", "uncommitted": False}
        self.folder = RunFolder.create()
        self.spec = Spec(**{"goal": "Count down", "done": "./check.sh"} | spec)
        self._commits, self._head, self._events = [(None, files or {})], 0, []
        self._events += [ev.Judged(turn=0, verdict=verdict(distance, command=self.spec.done[0].run))]

    def turn(
        self, files, distance, result="kept", *findings, cost=None, tokens=None, why="", worse=False, **end
    ):
        number = len(self._commits)
        self._commits.append((self._head, files))
        self._head = number if result in ("kept", "held") else self._head
        events = (
            ev.TurnStarted(turn=number),
            ev.Spent(turn=number, usage=Usage(cost=cost, tokens=tokens)),
            ev.TurnEnded(turn=number, snapshot=ev.Snapshot(commit="", tree=""), **end),
            ev.Judged(
                turn=number, worse=worse, verdict=verdict(distance, *findings, command=self.spec.done[0].run)
            ),
            ev.Settled(turn=number, result=result, why=why),
        )
        # A turn that was set back before it changed anything is never judged.
        return self.add(*events[: 3 if end.get("ending") == "set back" else None])

    def add(self, *events):
        self._events += events
        return self

    def end(self, outcome="passed", reason="all checks pass"):
        return self.add(ev.Ended(outcome=outcome, reason=reason, elapsed=75.0 * len(self._commits))).save()

    def save(self):
        """Returns the run's id."""
        base, *_ = snapshots = self._store()
        place = self.start | {"base": base}
        events = [ev.Started(run=self.folder.id, spec=self.spec, agent="claude", at=NOON, **place)]
        for event in self._events:
            taken = {"snapshot": snapshots[event.turn]} if isinstance(event, ev.TurnEnded) else {}
            events.append(event.model_copy(update=taken))
        lines = [{"shearpin-journal": 1}, *(event.model_dump() for event in events)]
        self.folder.journal.write_text("".join(f"{json.dumps(line)}\n" for line in lines))
        return self.folder.id

    def _store(self):
        subprocess.run(["git", "init", "-q", "--bare", "--template=", self.folder.store.path], check=True)
        stream = []
        for number, (parent, files) in enumerate(self._commits):
            stream += [b"commit refs/heads/%d\ncommitter T <t@example.com> 1 +0000\ndata 0\n" % number]
            stream += [] if parent is None else [b"from refs/heads/%d\n" % parent]
            for path, file in files.items():
                name = b'"%s"' % b"".join(b"\\%03o" % byte for byte in os.fsencode(path))
                mode, data = file if isinstance(file, tuple) else (b"100644", file)
                data = data.encode() if isinstance(data, str) else data
                gone = b"D %s\n" % name
                stream += [
                    gone if data is None else b"M %s inline %s\ndata %d\n%s\n" % (mode, name, len(data), data)
                ]
        git = self.folder.store.git
        git("fast-import", "--quiet", stdin=b"".join(stream))
        rows = git.text("for-each-ref", "--sort=v:refname", "--format=%(objectname) %(tree)").splitlines()
        return [ev.Snapshot(commit=commit, tree=tree) for commit, tree in map(str.split, rows)]


def guard(log, command="python bot.py", outcome="exited", reason="the command exited with status 0"):
    """Returns the guard's id."""
    folder = GuardFolder(f"guard-{secrets.token_hex(2)}")
    folder.path.mkdir(parents=True)
    summary = GuardSummary(
        run=folder.id,
        outcome=outcome,
        reason=reason,
        command=command,
        url="http://127.0.0.1:8000",
        repo=None,
        started="2027-01-15T12:00:00+00:00",
        safeguards=[Safeguard(name="Ping", on=False, says="set watch.ping")],
        routes={"discord": RouteTraffic(upstream="http://127.0.0.1:8001")},
    )
    for news in log:
        folder.append(news)
        summary = summary.with_event(news)
    folder.save(summary)
    return folder.id


class Page(HTMLParser):
    """A page's elements in order, each with its attributes, its text and the ids around it."""

    def __init__(self, source):
        super().__init__()
        self.source, self.elements, self._open = source, [], []
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        within = [each["id"] for each in self._open if "id" in each] + [each["tag"] for each in self._open]
        self.elements.append({**dict(attrs), "tag": tag, "parts": [], "within": within})
        self._open += [] if tag in ("meta", "input") else self.elements[-1:]

    def handle_endtag(self, tag):
        assert self._open.pop()["tag"] == tag

    def handle_data(self, data):
        for element in self._open:
            element["parts"].append(data)

    def find(self, name, within="html"):
        """By tag, id or class."""
        return [
            each
            for each in self.elements
            if name in (each["tag"], each.get("id"), *each.get("class", "").split())
            and within in each["within"]
        ]

    def texts(self, name, within="html"):
        return [" ".join("".join(each["parts"]).split()) for each in self.find(name, within)]

    def text(self, name="body"):
        (text,) = self.texts(name)
        return text
