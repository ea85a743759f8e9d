"""This module builds the command that starts the gate, and holds the constants that both sides need.

The gate is the process that starts a sandboxed command (the job), and makes its allowed connections.
"""

import json
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from shearpin.core.network_entries import NetworkEntry

ERROR_PREFIX = "network gate: "
PID_DESCRIPTOR, RELEASE_DESCRIPTOR = 20, 21
BUBBLEWRAP_OPTIONS = (
    "--unshare-net",
    "--info-fd",
    str(PID_DESCRIPTOR),
    "--block-fd",
    str(RELEASE_DESCRIPTOR),
)
"""With these, bubblewrap gives the job an empty network, tells the gate the job's pid, and waits for the gate."""
_BOOT = "import sys; sys.path.append(sys.argv[1]); from shearpin.system.network.gate import main; main()"


def build_gate_command(
    entries: Iterable[NetworkEntry], log: Path, argv: Sequence[str], *, has_namespace: bool
) -> list[str]:
    """Return the command line that runs `argv`, a sandboxed job, behind a gate. It logs its refusals in `log`.

    `has_namespace` says that `argv` starts bubblewrap with `BUBBLEWRAP_OPTIONS`.
    """
    settings = {"entries": list(entries), "log": str(log), "has_namespace": has_namespace}
    # With `-IS`, Python ignores its variables and site packages. So `_BOOT` is told which folder holds Shearpin.
    return [sys.executable, "-IS", "-c", _BOOT, str(Path(__file__).parents[3]), json.dumps(settings), *argv]
