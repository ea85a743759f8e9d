"""A project with the hook installed, and a host that sends it events."""

import io
import json
import os
import shlex
import subprocess
from contextlib import chdir, redirect_stdout
from unittest import mock

from project import PYTHON

from shearpin.hook import answer, slow_work  # noqa: F401 (each forked child would otherwise import the judge)
from shearpin.hook.hosts import HOSTS

GREEN = PYTHON | {"calc.py": PYTHON["calc.py"].replace("a - b", "a + b")}
WITHOUT_TEST_DOUBLE = {"test_calc.py": PYTHON["test_calc.py"].partition("\n\n\ndef test_double")[0] + "\n"}
BREAKS_DOUBLE = {"calc.py": GREEN["calc.py"].replace("a * 2", "a * 3")}
QUICK = {
    "check.sh": '#!/bin/sh\necho run >> "$OUT/runs"\ngrep -q good state\n',
    "state": "good\n",
    "AGENTS.md": "Be good.\n",
}
"""A project whose check costs nothing. A change to AGENTS.md breaks a boundary, and one to `state` fails the check."""


class Hooked:
    def __init__(self, project, files, *flags, host="claude"):
        self.project, self.host = project.commit(files), HOSTS[host]
        self.installed = project.shearpin("hook", "install", host, *flags)
        assert self.installed.code == 0, self.installed.err
        self.commands = {kind: self.read_command(kind) for kind in self.host.events}

    def read_command(self, kind):
        settings = json.loads((self.project.root / self.host.settings_file).read_text())
        entry = settings["hooks"][self.host.events[kind]][-1]
        return entry.get("hooks", [entry])[0][self.host.command_key]

    def describe(self, kind, conversation="one", cwd=None, **fields):
        """Return an event, as the host's documentation gives it."""
        cwd, name = str(cwd or self.project.root), self.host.events[kind]
        if self.host.name == "copilot":
            event = {"sessionId": conversation, "timestamp": 1, "cwd": cwd, "stopReason": "end_turn"}
        elif self.host.name == "cursor":
            event = {"conversation_id": conversation, "hook_event_name": name, "workspace_roots": [cwd]}
            event |= {"status": "completed", "loop_count": 0}
        else:
            event = {
                "session_id": conversation,
                "hook_event_name": name,
                "cwd": cwd,
                "stop_hook_active": False,
            }
        return json.dumps(event | fields).encode()

    def send(self, kind, conversation="one", data=None, **fields):
        """Answer an event in this process, which saves the imports."""
        data = self.describe(kind, conversation, **fields) if data is None else data
        with (
            mock.patch.dict(os.environ, self.project.env, clear=True),
            mock.patch.object(answer, "read_input", lambda: data),
            chdir(self.project.root),
            redirect_stdout(io.StringIO()) as output,
        ):
            assert answer.main(shlex.split(self.commands[kind])[3:]) == 0
        return json.loads(output.getvalue())

    def stop(self, conversation="one", **fields):
        return self.send("stop", conversation, **fields)

    def prompt(self, conversation="one", **fields):
        return self.send("prompt", conversation, **fields)

    def run_out(self, conversation="one"):
        """Stop until the agent is let go, and return every answer."""
        answers = [self.stop(conversation)]
        while "reason" in answers[-1] or "followup_message" in answers[-1]:
            assert len(answers) < 5
            answers.append(self.stop(conversation))
        return answers

    def start(self, env=None):
        """Start the command of the stop event as a host does. It waits for its input."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        env = self.project.env | (env or {})
        process = subprocess.Popen(self.commands["stop"], shell=True, cwd=self.project.root, env=env, **pipes)
        self.project.started.append(process)
        return process

    def count_runs(self):
        return len((self.project.out / "runs").read_text().split())


def quick(project, *flags, host="claude", files=None):
    return Hooked(project, QUICK | (files or {}), "--done", "./check.sh", *flags, host=host)
