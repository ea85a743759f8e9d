"""Plays the incident with the real OpenClaw. Run by test_openclaw.py, in a network that has only loopback."""

import json
import re
import sys
from contextlib import suppress
from pathlib import Path

from guard.guards import BOTS, ROOT, RealGuard, read_documented_code
from guard.model_streams import endless, text
from guard.world import OWNER, STRANGER, World
from project import Project, wait_for

from shearpin.demo.stand_ins import generate_runaway_reply

PATIENCE = 300
OFFLINE = {
    "gateway": {
        "mode": "local",
        "bind": "loopback",
        "auth": {"mode": "token", "token": "dummy-gateway-token-0123456789"},
    },
    # A conversation whose last reply could not be delivered is not resumed, so each person gets their own.
    "session": {"dmScope": "per-channel-peer"},
    # A scheduled job, such as the half-hourly heartbeat, could call the model during the test and add a cut.
    "cron": {"enabled": False},
    "update": {"checkOnStart": False},
    "telemetry": {"enabled": False},
    "discovery": {"mdns": {"mode": "off"}},
    "channels": {
        "discord": {"enabled": True, "token": "dummy-token", "commands": {"native": False}}
        | {"dmPolicy": "allowlist", "allowFrom": [OWNER, STRANGER]}
    },
}
VARIABLES = {
    "npm_config_offline": "true",
    "DO_NOT_TRACK": "1",
    "OPENCLAW_NO_AUTO_UPDATE": "1",
    "OPENCLAW_DISABLE_BONJOUR": "1",
    "GUARDED_KEY": "dummy",
}


def configure(home, out):
    path, recipe = home / ".openclaw/openclaw.json", json.loads(read_documented_code("### OpenClaw"))
    recipe["models"]["catalogRefresh"] = {"enabled": False}
    settings = json.loads(path.read_text()) | OFFLINE | recipe | {"logging": {"file": str(out / "details")}}
    # Loading the other plugins, and its memory, would take most of OpenClaw's start-up time.
    settings["plugins"] = {"allow": ["discord"], "entries": {"discord": {"enabled": True}}}
    settings["plugins"]["slots"] = {"memory": "none"}
    path.write_text(json.dumps(settings))


def play(project, world):
    configure(BOTS / "home", project.out)
    env = VARIABLES | {
        "HOME": str(BOTS / "home"),
        "PATH": f"{BOTS}/node/bin:{BOTS}/node_modules/.bin:{project.env['PATH']}",
    }
    # With detection off, only the limits stand in the way.
    settings = (ROOT / "examples/guard/openclaw.toml").read_text() + "\n[model]\ndetect = false\n"

    def start():
        # OpenClaw's output goes to a file, since nobody reads the pipe until the end.
        guard = RealGuard(
            project,
            world,
            "sh",
            "-c",
            "exec env -u SLACK_API_URL openclaw gateway run >> $OUT/log 2>&1",
            settings=settings,
            env=env,
        )
        wait_for(lambda: world.sockets or guard.process.poll() is not None, PATIENCE)
        assert world.sockets, guard.finish().err
        wait_for(
            lambda: re.search("logged in to discord|client initialized", (project.out / "log").read_text())
        )
        return guard

    def melt_down(guard):
        wait_for(lambda: world.texts(notices=True), PATIENCE)
        wait_for(lambda: guard.report()["counts"]["withheld"], PATIENCE, every=0.5)
        seen, world.posts = {"messages": len(world.texts()), "notices": len(world.texts(notices=True))}, []
        return seen | {"counts": guard.report()["counts"]}

    world.reply = lambda: text(*generate_runaway_reply())
    guard = start()
    # OpenClaw drops messages that arrive after it connects but before it listens, and nothing marks that
    # moment.
    for _ in range(10):
        world.say("discord", "Where is the repository?", STRANGER, "8")
        with suppress(AssertionError):
            wait_for(lambda: any("/channels/8" in path for _, path, _ in world.requests), 20)
            break
    first = melt_down(guard)

    world.reply, world.pause, asked = endless, 0.2, len(world.asked)
    world.say("discord", "And where is the repository?")
    wait_for(lambda: len(world.asked) > asked and world.streaming, PATIENCE)
    streamed = world.events
    wait_for(lambda: world.events > streamed + 20)
    world.say("discord", "PLEASE STOP openclaw")
    stopped = {"code": guard.finish().code, "restart": project.shearpin(*guard.arguments, env=env).code}
    wait_for(lambda: not world.streaming and not world.sockets)

    world.reply, world.pause, world.posts = lambda: text(*generate_runaway_reply()), 0, []
    project.shearpin("release")
    resumed = melt_down(guard := start())
    project.shearpin("stop")
    guard.finish()
    return {
        "first": first,
        "stopped": stopped,
        "resumed": resumed,
        "cap": world.asked[0]["max_completion_tokens"],
    }


if __name__ == "__main__":
    made, stand_ins = Project(Path(sys.argv[1])), World()
    try:
        print(json.dumps(play(made, stand_ins)))
    finally:
        made.close()
        print([request[:2] for request in stand_ins.requests[-30:]], stand_ins.posts[-3:], file=sys.stderr)
