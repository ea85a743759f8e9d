"""Records `streams/` from the real agents. After a change of version, from the repository's root:

    PYTHONPATH=tests .venv/bin/python -m agents.record_streams [AGENT or AGENT-CASE]...

Each line of a recording is a line of output (`out`, `err`), a line of one of the agent's own logs
(`file` and `line`), or its exit `status`, which is null if it had to be killed.
"""

import json
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import toolbox
from agents.real_agents import KEYS, MODELS, NAMES, agent_env
from agents.scripted_model import ORIGIN, call, offline, refuse, say, shell, with_headers, write

from shearpin.agents.choose import PRESETS
from shearpin.agents.preset import PresetAgent
from shearpin.agents.protocol import Turn
from shearpin.core.spec import AgentSpec

STREAMS = Path(__file__).parent / "streams"
RESET, LATER_RESET = 2_000_000_000, 2_000_400_000
# Claude Code drops a window that resets too far ahead. So it is given these times, which are replaced in the
# recording.
SOON = round(time.time()) + 7200
LATER = SOON + LATER_RESET - RESET
PROSE = "unexpected status 401 authentication_failed: you have hit your usage limit"
QUOTED = f"pip install ratelimit gave\nlitellm.RateLimitError: {PROSE}"
LOGS = (
    *(".codex/sessions/**/*.jsonl", ".gemini/tmp/*/chats/**/*.jsonl", "../exchange/aider.jsonl"),
    *("../exchange/copilot-session.json", ".copilot/session-state/*/events.jsonl"),
)
OWN_PROCESSES = ["unshare", "-rpf", "--kill-child", "--mount-proc"]


@dataclass(frozen=True)
class Case:
    script: list
    env: dict = field(default_factory=dict)
    """Extra variables. A value of None removes a variable."""
    files: dict = field(default_factory=dict)
    model: str | None = None
    args: tuple = ()
    until: str | None = None
    """The recording ends when the agent prints this, because the agent would go on for a long time."""


def claude_limits(status, used, **more):
    limits = {"status": status, "reset": SOON, "representative-claim": "five_hour", **more}
    limits |= {"5h-utilization": used, "5h-reset": SOON, "7d-utilization": 0.75, "7d-reset": LATER}
    return {f"anthropic-ratelimit-unified-{name}": value for name, value in limits.items()}


def codex_limits(used, credits="false"):
    limits = {"primary-used-percent": used, "primary-reset-at": RESET, "primary-window-minutes": 300}
    limits |= {"secondary-used-percent": 75, "secondary-reset-at": LATER_RESET}
    limits |= {"credits-has-credits": credits, "credits-unlimited": "false"}
    return {f"x-codex-{name}": value for name, value in limits.items()}


def google(kind, **fields):
    return {"@type": f"type.googleapis.com/google.rpc.{kind}", **fields}


def cases(name):
    too_long = refuse(400, "invalid_request_error", "The tool result is malformed")
    busy = with_headers(refuse(503, "overloaded_error", "Overloaded"), {"retry-after": 0})
    unknown = refuse(404, "model_not_found", "The model `nope` does not exist")
    throttled = with_headers(refuse(429, "rate_limit_error", "Slow down"), {"retry-after": 3600})
    works = [write("src/a.py", "x = 1\n"), shell(f"echo {PROSE}"), say(f"{QUOTED}\nFixed it.")]
    plan = {"ANTHROPIC_API_KEY": None, "CLAUDE_CODE_OAUTH_TOKEN": "dummy-token"}
    nowhere = "http://127.0.0.1:9"
    common = {
        "works": Case(works),
        "fails-later": Case([shell("true"), too_long]),
        "bad-key": Case([refuse(401, "authentication_error", "Incorrect API key provided: dummy-key")]),
        "no-login": Case([refuse(401, "authentication_error", "No key was given")], {KEYS[name]: None}),
        "unknown-model": Case([unknown], model="nope"),
        "overloaded": Case([busy]),
    }
    claude = {
        "quota": Case([with_headers(say("Hello."), claude_limits("allowed", 0.4))], plan),
        "overage": Case(
            [with_headers(say("Hello."), claude_limits("rejected", 1, **{"overage-status": "allowed"}))], plan
        ),
        "usage-limit": Case([with_headers(throttled, claude_limits("rejected", 1))], plan),
        "no-network": Case(works, {"ANTHROPIC_BASE_URL": nowhere}),
        "denied": Case([write("../outside/a", ""), say("I may not.")]),
    }
    spent = refuse(429, "usage_limit_reached", "Limit", plan_type="plus", resets_at=RESET)
    codex = {
        "quota": Case([with_headers(say("Hello."), codex_limits(40))]),
        "overage": Case([with_headers(say("Hello."), codex_limits(100, credits="true"))]),
        "usage-limit": Case([with_headers(spent, codex_limits(100))]),
        # The two threads take their steps from one script, so each sleeps while the other starts.
        "sub-agent": Case(
            [
                call("multi_agent_v1.spawn_agent", message="Look"),
                shell("sleep 8"),
                shell("sleep 8"),
                say("Done."),
            ]
        ),
        "sleeps": Case([throttled], until="Reconnecting"),
        "no-network": Case(works, args=("-c", f'openai_base_url="{nowhere}"'), until="waiting for network"),
    }
    exhausted = "You have exhausted your capacity on this model. Your quota will reset after 8h44m7s."
    details = [
        google("ErrorInfo", reason="QUOTA_EXHAUSTED", domain="cloudcode-pa.googleapis.com"),
        google("RetryInfo", retryDelay="31447s"),
    ]
    rule = (
        '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "touch"\ndecision = "deny"\npriority = 9\n'
    )
    delegate = call("invoke_agent", agent_name="generalist", prompt="Look")
    gemini = {
        "bad-key": Case([refuse(400, "INVALID_ARGUMENT", "API key not valid. Please pass a valid API key.")]),
        "usage-limit": Case([refuse(429, "RESOURCE_EXHAUSTED", exhausted, details=details)]),
        "no-network": Case(works, {"GOOGLE_GEMINI_BASE_URL": nowhere}),
        "denied": Case(
            [shell("touch ../outside"), say("I may not.")], files={".gemini/policies/a.toml": rule}
        ),
        "sub-agent": Case([delegate, shell("true"), call("complete_task", result="Seen."), say("Done.")]),
        "router": Case(
            [say('{"complexity_reasoning": "", "complexity_score": 1}'), say("Done.")], model="auto"
        ),
    }
    delegate = call("task", description="Look", prompt="Look", subagent_type="general")
    gateway = {"npm": "@ai-sdk/anthropic", "options": {"baseURL": f"{ORIGIN}/v1"}}
    unpriced = {"provider": {"gateway": {**gateway, "models": {"claude-sonnet-4-5": {}}}}}
    opencode = {
        "unknown-model": Case([unknown], model="anthropic/nope"),
        "usage-limit": Case([throttled], until='"retry"'),
        "no-network": Case(works, {"ANTHROPIC_BASE_URL": nowhere}, until='"retry"'),
        "denied": Case([write("../outside/a", ""), say("I may not.")]),
        "sub-agent": Case([delegate, write("../outside/a", ""), say("Seen."), say("Done.")]),
        "unpriced": Case(
            [say("Hello.")],
            {"OPENCODE_CONFIG_CONTENT": json.dumps(unpriced)},
            model="gateway/claude-sonnet-4-5",
        ),
    }
    # aider calls no tools, and asks again only when a reply names a file or has an edit that does not apply.
    misfit = say("loose.py\n```\n<<<<<<< SEARCH\nnothing\n=======\nx\n>>>>>>> REPLACE\n```")
    aider = {
        "works": Case([misfit, misfit, works[-1]]),
        "fails-later": Case([misfit, too_long]),
        "unknown-model": Case([unknown], model="openai/nope"),
        "no-model": Case(works, {KEYS[name]: None}, model="", until="Waiting up to"),
        "usage-limit": Case([refuse(400, "insufficient_quota", "Your credit balance is too low")]),
        "unpriced": Case([say("Hello.")], model="openai/claude-sonnet-4-5"),
    }
    pi = {
        "unknown-model": Case([unknown], model="anthropic/nope"),
        "usage-limit": Case([refuse(400, "invalid_request_error", "Your credit balance is too low")]),
        "no-network": Case(
            works,
            files={".pi/agent/models.json": json.dumps({"providers": {"anthropic": {"baseUrl": nowhere}}})},
        ),
        "unpriced": Case([say("Hello.")], model="anthropic/claude-sonnet-4-5"),
    }
    spent_credits = {"x-quota-snapshot-premium_interactions": "ent=300&ov=0&rem=0&rst=2033-05-18T03:33:20Z"}
    own_server = {
        "COPILOT_PROVIDER_BASE_URL": ORIGIN,
        "COPILOT_PROVIDER_TYPE": "anthropic",
        "COPILOT_OFFLINE": "true",
    }
    delegate = call("task", description="Look", prompt="Look", agent_type="general-purpose", name="look")
    copilot = {
        "works": Case([call("create", path="src/a.py", file_text="x = 1\n"), *works[1:]]),
        "usage-limit": Case(
            [with_headers(refuse(402, "quota_exceeded", "You have no quota"), spent_credits)]
        ),
        "unknown-model": Case([unknown], own_server, model="nope"),
        "no-network": Case(works, own_server | {"COPILOT_PROVIDER_BASE_URL": nowhere}),
        "denied": Case([call("create", path="/outside", file_text=""), say("I may not.")]),
        "sub-agent": Case([delegate, shell("true"), say("Seen."), say("Done.")]),
        "unpriced": Case([say("Hello.")], own_server, model="claude-sonnet-4-5"),
    }
    own_cases = {"claude": claude, "codex": codex, "gemini": gemini, "opencode": opencode, "aider": aider}
    return common | {**own_cases, "pi": pi, "copilot": copilot}[name]


def record(name, case, folder):
    env = agent_env(name, folder) | {"CLAUDE_CODE_MAX_RETRIES": "2", "TZ": "UTC"} | case.env
    env = {key: value for key, value in env.items() if value is not None}
    turn = Turn("run", 1, folder / "workspace", folder / "exchange", env)
    toolbox.write(folder, {"exchange/prompt.md": "Fix it."})
    toolbox.write(folder / "home", case.files)
    subprocess.run(["git", "init", "-q", turn.workspace], env=env, check=True)
    spec = AgentSpec(
        use=name, model=MODELS[name] if case.model is None else case.model or None, args=case.args
    )
    launch = PresetAgent(PRESETS[name], name, spec).launch(turn)
    command = [*OWN_PROCESSES, *offline(case.script, folder, launch.argv)]
    with open(turn.prompt) as prompt, open(folder / "stderr", "w") as stderr:
        streams = {"stdin": prompt, "stdout": subprocess.PIPE, "stderr": stderr}
        process = subprocess.Popen(command, env=launch.env, cwd=turn.workspace, text=True, **streams)
    with process:
        for line in process.stdout:
            if line.startswith("{") and name != "aider":
                if not is_noise(event := json.loads(line)):
                    yield {"out": trim_event(event)}
            elif not line.startswith("HTTPSConnectionPool"):
                yield {"out": line.rstrip()}
            if case.until and case.until in line:
                process.kill()
    # Stack traces hold local paths.
    errors = (folder / "stderr").read_text().splitlines()
    yield from ({"err": line} for line in errors[-40:] if line and str(toolbox.TOOLS) not in line)
    for log in (path for pattern in LOGS for path in sorted((folder / "home").glob(pattern))):
        for entry in filter(None, map(spend, map(json.loads, log.read_text().splitlines()))):
            yield {"file": str(log.resolve().relative_to(folder)), "line": entry}
    yield {"status": None if case.until else process.returncode}


# Whatever else is in these events is long, and tells more about the machine than about the turn.
KEPT = {
    "init": ("type", "subtype", "model", "apiKeySource", "claude_code_version"),
    "session_meta": ("id", "session_id", "cli_version", "model_provider"),
    "turn_context": ("model",),
    "gemini": ("id", "type", "tokens", "model"),
}
DROPPED = {"uuid", "written_at", "timestamp", "subagent_stats", "sessionID", "parentId", "ephemeral"}
NOISE = {
    *("agent_end", "turn_end", "message_start", "tool_execution_update"),
    *("session.skills_loaded", "session.background_tasks_changed", "session.usage_checkpoint"),
    *(
        "model.call_start",
        "model.call_finished",
        "model.call_final_result",
        "user.message",
        "session.warning",
    ),
}


def is_noise(event):
    message = event.get("message")
    return event.get("type") in NOISE or (isinstance(message, dict) and message.get("role") == "system")


def trim_event(event):
    kept = KEPT.get(event.get("subtype")) or event.keys() - DROPPED
    return {key: value for key, value in event.items() if key in kept}


def spend(entry):
    kind, payload = entry.get("type"), entry.get("payload", {})
    if kind == "session.usage_record" or entry.keys() == {"id"}:
        return entry
    if kind == "gemini":
        return {key: entry.get(key) for key in KEPT[kind]}
    if kind in KEPT:
        return {"type": kind, "payload": {key: payload[key] for key in KEPT[kind]}}
    if kind == "token_usage_record" or payload.get("type") == "token_count":
        return {"type": kind, "payload": payload}
    return {key: entry[key] for key in ("event", "properties")} if "event" in entry else None


if __name__ == "__main__":
    STREAMS.mkdir(exist_ok=True)
    for agent in NAMES:
        for title, scenario in cases(agent).items():
            if sys.argv[1:] and not {agent, f"{agent}-{title}"} & set(sys.argv):
                continue
            with tempfile.TemporaryDirectory() as scratch:
                lines = (
                    json.dumps(line, separators=(",", ":")) for line in record(agent, scenario, Path(scratch))
                )
                text = "".join(f"{line}\n" for line in lines).replace(scratch, "/run")
            text = text.replace(str(SOON), str(RESET)).replace(str(LATER), str(LATER_RESET))
            (STREAMS / f"{agent}-{title}.jsonl").write_text(text)
