"""This module writes a job's settings for `srt`, Anthropic's sandbox runtime, which works on macOS and on Linux.

`srt` has no open network: all traffic must pass through a proxy. So it is only the second choice on macOS.
"""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from shearpin.system.sandbox.path_rules import PathRule, find_access

_LAUNCHER = Path(__file__).with_name("srt_launcher.py")


def build_settings(rules: Sequence[PathRule], *, is_network_closed: bool) -> dict[str, object]:
    """Return the settings, without the proxy's port, which the launcher adds."""
    # Drop the rules for missing paths on Linux. There `srt` creates an empty file at a denied path that does
    # not exist, which would leave stray files in the user's folders.
    rules = [rule for rule in rules if sys.platform != "linux" or os.path.exists(rule.path)]
    files: dict[str, list[Path]] = {"allowWrite": [], "denyWrite": [], "denyRead": [], "allowRead": []}
    writable = [rule.path for rule in rules if rule.access == "write"]
    for number, (path, access) in enumerate(rules):
        enclosing_access = find_access(rules[:number], path)
        if access == "none":
            files["denyRead"].append(path)
        elif enclosing_access == "none":
            files["allowRead"].append(path)
        if access == "write":
            files["allowWrite"].append(path)
        elif any(map(path.is_relative_to, writable)):
            files["denyWrite"] += _cover_all_except(
                path, [each for each in writable if each.is_relative_to(path)]
            )
    # On macOS, a job that may run servers of its own can reach every other port on loopback too.
    is_local_open = sys.platform == "linux" or not is_network_closed
    network = {"allowLocalBinding": is_local_open, "allowAllUnixSockets": not is_network_closed}
    return {
        "filesystem": {name: list(dict.fromkeys(map(str, paths))) for name, paths in files.items()},
        "network": {"allowedDomains": [], "deniedDomains": [], **network},
        # Go programs need macOS's service that checks certificates.
        "enableWeakerNetworkIsolation": True,
    }


def build_command(program: str, settings: dict[str, object], storage: Path, argv: Sequence[str]) -> list[str]:
    """Return the command line that runs a job under `srt`.

    The caller must put the gate in front of it. `storage` must be a folder that the job cannot write.
    """
    storage.mkdir(exist_ok=True)
    (storage / "srt.json").write_text(json.dumps(settings))
    search_path = os.environ.get("PATH", os.defpath)
    return [sys.executable, "-IS", str(_LAUNCHER), "outside", program, str(storage), search_path, *argv]


def _cover_all_except(path: Path, writable: list[Path]) -> Iterator[Path]:
    """Yield paths that together cover everything in `path` except the `writable` paths inside it.

    `path` cannot be denied as a whole, because in `srt` a denial overrides every permission inside it.
    The folders that lead to a writable path are therefore not denied, and a job can still add a file to
    them. An example is a home folder that lies in /tmp.
    """
    if not writable:
        yield path
    elif path not in writable:
        for entry in sorted(path.iterdir()):
            if not entry.is_symlink():
                yield from _cover_all_except(entry, [each for each in writable if each.is_relative_to(entry)])
