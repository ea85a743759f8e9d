"""The real OpenClaw, under the recipe in docs/guard.md."""

import json
import shutil
import subprocess
import sys

import pytest
from agents.real_agents import can_go_offline
from guard.guards import BOTS, ROOT
from toolbox import clean_env, need

# OpenClaw's plugin is registered by its full path, so the fresh home is mounted over the home that it was
# installed in.
ISOLATED = [
    "unshare",
    "-rnm",
    "sh",
    "-c",
    'ip link set lo up && mount --bind "$1" "$2" && shift 2 && exec "$@"',
    "sh",
]
# At each start, OpenClaw copies and hashes all of its plugin's files. Most are type declarations and source maps.
NEVER_RUN = shutil.ignore_patterns("*.d.ts", "*.d.mts", "*.d.cts", "*.map")


@pytest.mark.slow
def test_openclaw_melts_down_is_stopped_and_cannot_flood_when_it_resumes(tmp_path):
    need((BOTS / "stamp").exists(), "the test tools' copy of OpenClaw")
    need(can_go_offline(), "a network namespace (unshare and ip)")
    shutil.copytree(BOTS / "home", tmp_path / "fresh", symlinks=True, ignore=NEVER_RUN)
    script = [sys.executable, "-m", "guard.openclaw_incident", tmp_path]
    env = clean_env(tmp_path / "home") | {
        "PYTHONPATH": str(ROOT / "tests"),
        "SHEARPIN_TEST_TOOLS": str(BOTS.parent),
    }
    done = subprocess.run(
        [*ISOLATED, tmp_path / "fresh", BOTS / "home", *script], env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr + "".join(
        log.read_text()[-5000:] for log in tmp_path.glob("out/log")
    )
    seen = json.loads(done.stdout)
    print(seen)
    assert (seen["cap"], seen["stopped"]) == (8192, {"code": 5, "restart": 5})
    for meltdown in (seen["first"], seen["resumed"]):
        assert (meltdown["messages"], meltdown["notices"]) == (5, 1)
        # On a busy machine OpenClaw may answer the question twice, or resume both conversations.
        assert meltdown["counts"]["cuts"] >= 1
