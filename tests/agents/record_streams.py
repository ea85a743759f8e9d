"""Records `streams/` from the real agents. After a change of version, from the repository's root:

PYTHONPATH=tests .venv/bin/python -m agents.record_streams
"""

import json
import subprocess
import tempfile
from pathlib import Path

from agents.real_agents import KEYS, MODELS, NAMES, agent_env
from agents.scripted_model import offline, refuse, say, shell, write

from shearpin.agents.choose import PRESETS
from shearpin.agents.preset import PresetAgent
from shearpin.agents.protocol import Turn
from shearpin.core.spec import AgentSpec

STREAMS = Path(__file__).parent / "streams"
PROSE = "unexpected status 401 authentication_failed: Not logged in"
SCRIPTS = {
    "works": [write("src/a.py", "x = 1\n"), shell(f"echo {PROSE}"), say("Fixed it.")],
    "fails-later": [shell("true"), refuse(400, "invalid_request_error", "The prompt is too long")],
    "bad-key": [refuse(401, "authentication_error", "Incorrect API key provided: dummy-key")],
    "unknown-model": [refuse(404, "model_not_found", "The model `nope` does not exist")],
    "overloaded": [refuse(529, "overloaded_error", "Overloaded")],
}
CLAUDE_SCRIPTS = {"no-login": [say("Hello.")], "subscription": [say("Hello.")]}
# Whatever else is in these events is long, and tells more about the machine than about the turn.
KEPT = {
    "init": ("type", "subtype", "model", "apiKeySource", "claude_code_version"),
    "session_meta": ("id", "cli_version", "model_provider"),
    "turn_context": ("model",),
}


def record(name, case, script, folder):
    env = agent_env(name, folder) | {"CLAUDE_CODE_MAX_RETRIES": "2"}
    if case in CLAUDE_SCRIPTS:
        del env[KEYS[name]]
    if case == "subscription":
        env["CLAUDE_CODE_OAUTH_TOKEN"] = "dummy-token"
    turn = Turn("run", 1, folder / "workspace", folder / "exchange", env)
    turn.exchange.mkdir()
    subprocess.run(["git", "init", "-q", turn.workspace], env=env, check=True)
    spec = AgentSpec(use=name, model="nope" if case == "unknown-model" else MODELS[name])
    launch = PresetAgent(PRESETS[name], name, spec).launch(turn)
    command = offline(script, folder, launch.argv)
    done = subprocess.run(command, env=launch.env, cwd=turn.workspace, input=b"Fix it.", capture_output=True)
    save(f"{name}-{case}", map(trimmed, map(json.loads, done.stdout.splitlines())), folder)
    for rollout in folder.glob("home/.codex/sessions/*/*/*/*.jsonl"):
        save(f"{name}-{case}.rollout", spend(map(json.loads, rollout.read_text().splitlines())), folder)


def trimmed(event):
    kept = KEPT.get(event.get("subtype")) or event.keys() - {"uuid", "session_id", "written_at", "timestamp"}
    return {key: value for key, value in event.items() if key in kept}


def spend(records):
    for entry in records:
        kind, payload = entry["type"], entry["payload"]
        if kind in KEPT:
            yield {"type": kind, "payload": {key: payload[key] for key in KEPT[kind]}}
        elif kind == "token_usage_record" or payload.get("type") == "token_count":
            yield {"type": kind, "payload": payload}


def save(name, events, folder):
    text = "".join(json.dumps(event, separators=(",", ":")) + "\n" for event in events)
    (STREAMS / f"{name}.jsonl").write_text(text.replace(str(folder), "/run"))


if __name__ == "__main__":
    STREAMS.mkdir(exist_ok=True)
    for agent in NAMES:
        for title, steps in (SCRIPTS | (CLAUDE_SCRIPTS if agent == "claude" else {})).items():
            with tempfile.TemporaryDirectory() as scratch:
                record(agent, title, steps, Path(scratch))
