"""ralphify, a similar tool from PyPI, set up as its manual says: an agent, and a command for the prompt."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

_RELEASE = "ralphify==0.3.0"
_RALPH = """\
---
agent: {agent}
commands:
  - name: check
    run: {check}
---

Append.

{{{{ commands.check }}}}
"""


def install(folder):
    """Returns a function that gives the command line of a run, in a clean environment with a fresh home."""
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    pip = [folder / "bin/python", "-m", "pip", "install", "-qq", "--disable-pip-version-check"]
    subprocess.run([*pip, _RELEASE], check=True)

    def command(agent, check, turns):
        home = Path(tempfile.mkdtemp(dir=folder))
        # It starts no shell of its own, and a JSON string is a YAML one.
        agent, check = (json.dumps(shlex.join(["sh", "-c", script])) for script in (agent, check))
        (home / "RALPH.md").write_text(_RALPH.format(agent=agent, check=check))
        clean = ["env", "-i", f"HOME={home}", f"PATH={os.defpath}", "LANG=C.UTF-8"]
        return [*clean, folder / "bin/ralph", "run", home, "-n", str(turns)]

    return command
