"""The ACP client's turn, in this process, against an agent that follows a script."""

import asyncio
import json
import shlex
import sys
from pathlib import Path

import pytest
from agents import scripted_acp
from agents.scripted_acp import ask, end, error, update

from shearpin.agents import acp
from shearpin.agents.acp.job import AcpJob
from shearpin.agents.acp.main import take_turn
from shearpin.agents.protocol import Turn
from shearpin.core.errors import MachineError, UsageError
from shearpin.core.spec import AgentSpec

OPTIONS = [
    {"optionId": kind, "name": kind, "kind": kind} for kind in ("allow_always", "allow_once", "reject_once")
]
USAGE = {"totalTokens": 130, "inputTokens": 100, "outputTokens": 30}
MODELS = {
    "id": "brain",
    "name": "Model",
    "category": "model",
    "type": "select",
    "currentValue": "small",
    "options": [
        {"group": "g", "name": "G", "options": [{"value": v, "name": v} for v in ("small", "large")]}
    ],
}
WITH_MODELS = {"session/new": [{"result": {"sessionId": "s", "configOptions": [MODELS]}}]}


def words(text):
    return update("agent_message_chunk", content={"type": "text", "text": text})


def permission(kind, path):
    call = {"toolCallId": "1", "title": "Change it", "kind": kind, "locations": [{"path": str(path)}]}
    return ask("session/request_permission", toolCall=call, options=OPTIONS)


class TurnPlayer:
    def __init__(self, project, capfd):
        self.root, self.folder, self._capfd = project.root, project.base, capfd
        self.turn = Turn("run", 1, project.root, project.out, project.env)

    def play(self, *steps, model=None, other=None):
        (self.folder / "script").write_text(json.dumps({"session/prompt": steps, **(other or {})}))
        command = [
            sys.executable,
            "-IS",
            scripted_acp.__file__,
            f"{self.folder}/script",
            f"{self.folder}/log",
        ]
        transcript = acp.create(AgentSpec(acp=shlex.join(command)), {}, self.root).transcript(self.turn)
        job, status = (
            AcpJob(command=command, model=model, workspace=self.root, exchange=self.turn.exchange),
            0,
        )
        try:
            asyncio.run(take_turn(job, "Fix it"))
        except SystemExit as leaving:
            print(leaving, file=sys.stderr)
            status = 1
        printed = self._capfd.readouterr()
        transcript.feed(printed.out.encode(), stderr=False)
        transcript.feed(printed.err.encode(), stderr=True)
        transcript.finish(status)
        self.received = [json.loads(line) for line in (self.folder / "log").read_text().splitlines()]
        self.answers = [message for message in self.received if "method" not in message]
        self.params = {message.get("method"): message.get("params") for message in self.received}
        return transcript


@pytest.fixture
def player(project, capfd, monkeypatch):
    monkeypatch.chdir(project.root)
    return TurnPlayer(project, capfd)


def test_a_turn_is_one_prompt_in_a_new_session(player):
    spend = update("usage_update", used=90, size=1000, cost={"amount": 0.25, "currency": "USD"})
    doing = update("tool_call", toolCallId="1", title=f"Edit {player.root}/a.py")
    transcript = player.play(words("First."), doing, words("All "), words("done."), spend, end(usage=USAGE))

    assert list(player.params) == ["initialize", "session/new", "session/prompt"]
    assert player.params["session/new"]["cwd"] == str(player.root)
    assert player.params["session/prompt"]["prompt"] == [{"type": "text", "text": "Fix it"}]
    assert (transcript.activity, transcript.last_words, transcript.fatal, transcript.warning) == (
        "Edit a.py",
        "All done.",
        None,
        None,
    )
    assert (transcript.usage().tokens, transcript.usage().cost, transcript.usage().estimated) == (
        130,
        0.25,
        False,
    )


def test_spend_that_is_not_reported_in_dollars_is_unknown(player):
    transcript = player.play(
        update("usage_update", used=90, size=1000, cost={"amount": 9, "currency": "JPY"}), end()
    )
    assert (transcript.usage().tokens, transcript.usage().cost) == (None, None)
    assert "does not report" in transcript.warning


def test_files_are_served_inside_the_workspace_and_the_exchange_folder_only(player):
    private = player.folder / "private"
    private.write_text("mine")
    (player.root / "link").symlink_to(private)
    player.play(
        ask("fs/write_text_file", path=str(player.root / "new/a.txt"), content="1\n2\n3\n"),
        ask("fs/write_text_file", path=str(player.turn.notes), content="Notes"),
        ask("fs/read_text_file", path=str(player.root / "new/a.txt"), line=2, limit=1),
        ask("fs/read_text_file", path=str(player.root / "absent")),
        ask("fs/read_text_file", path=str(private)),
        ask("fs/write_text_file", path=str(player.root / "link"), content="x"),
        end(),
    )
    _, _, part, absent, *outside = player.answers
    assert (part["result"]["content"], absent["error"]["code"]) == ("2\n", -32002)
    assert ["outside the workspace" in answer["error"]["message"] for answer in outside] == [True, True]
    assert (player.turn.notes.read_text(), private.read_text()) == ("Notes", "mine")


def test_permission_is_given_once_and_not_for_a_change_outside(player):
    transcript = player.play(
        permission("edit", player.root / "a"), permission("edit", player.folder / "a"), end()
    )
    assert [answer["result"]["outcome"]["optionId"] for answer in player.answers] == [
        "allow_once",
        "reject_once",
    ]
    assert transcript.setback.kind == "denied"


def test_the_model_is_chosen_before_the_prompt(player):
    player.play(end(), model="large", other=WITH_MODELS)
    assert player.received[2]["params"] == {"sessionId": "s", "configId": "brain", "value": "large"}


@pytest.mark.parametrize(
    ("model", "other", "advice"),
    [
        ("huge", WITH_MODELS, "It offers small, large"),
        ("large", {}, "Drop --model"),
        (None, {"session/new": [error(-32000, "Authentication required")]}, "not logged in"),
        (None, {"initialize": [{"exit": "unknown flag --acp"}]}, "unknown flag --acp"),
        (None, {"initialize": [{"result": {"protocolVersion": 99}}]}, "ACP 99"),
        (None, {"session/new": [{"result": {}}]}, "cannot start"),
    ],
)
def test_an_agent_that_cannot_start_is_fatal(player, model, other, advice):
    assert advice in player.play(end(), model=model, other=other).fatal
    assert "session/prompt" not in player.params


@pytest.mark.parametrize(
    ("last", "warning"),
    [
        ({"exit": "out of memory"}, "out of memory"),
        (error(-32603, "Oops"), "Oops"),
        (end("refusal"), "refused"),
    ],
)
def test_a_failure_after_some_work_only_ends_the_turn(player, last, warning):
    transcript = player.play(words("Working."), last)
    assert warning in transcript.warning
    assert (transcript.fatal, transcript.last_words) == (None, "Working.")


def test_an_overloaded_model_is_a_setback(player):
    transcript = player.play(error(503, "Busy"))
    assert (transcript.setback.kind, transcript.fatal) == ("overload", None)


def test_a_command_that_cannot_run_is_refused_before_any_turn(tmp_path):
    with pytest.raises(MachineError, match="absent-agent was not found"):
        acp.create(AgentSpec(acp="absent-agent --acp"), {"PATH": str(tmp_path)}, tmp_path)
    with pytest.raises(UsageError, match="quotation"):
        acp.create(AgentSpec(acp="agent 'open"), {}, tmp_path)


@pytest.mark.parametrize(
    ("command", "settings"),
    [
        ("env A=1 npx -y @google/gemini-cli@0.72.0 --acp", ["/home/me/.gemini"]),
        ("env codex-acp", ["/codex"]),
        ("sh gemini", []),
    ],
)
def test_a_known_agent_may_write_its_own_settings(tmp_path, command, settings):
    turn = Turn("run", 1, tmp_path, tmp_path, {"HOME": "/home/me", "CODEX_HOME": "/codex"})
    launch = acp.create(AgentSpec(acp=command), {}, tmp_path).launch(turn)
    assert list(launch.settings) == list(map(Path, settings))
