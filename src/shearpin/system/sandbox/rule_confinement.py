"""This module applies the sandbox to one workspace with Seatbelt or `srt`, which cannot show one folder at another's path.

So no folder is private. Each kind that bubblewrap makes private gets the nearest thing:

    temporary folders    are shared with the user, apart from what the policy hides or protects in them
    caches               are read-only, and variables send the tools that can refill theirs to the workspace
    an agent's settings  are shared with the user, apart from the files that say what the agent runs
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from shearpin.core.errors import MachineError
from shearpin.core.network_entries import LOOPBACK, NetworkEntry
from shearpin.system.known_agents import KNOWN_AGENTS
from shearpin.system.network import this_machine
from shearpin.system.network.allow_list import AllowList
from shearpin.system.network.gate_command import build_gate_command
from shearpin.system.sandbox import mounts, seatbelt, srt
from shearpin.system.sandbox.confinement import Confinement, NetworkAccess
from shearpin.system.sandbox.mounts import Mount, resolve_path
from shearpin.system.sandbox.path_rules import PathRule, build_rules

_CACHE_VARIABLES = (
    *(
        "PIP_CACHE_DIR",
        "UV_CACHE_DIR",
        "POETRY_CACHE_DIR",
        "PDM_CACHE_DIR",
        "PRE_COMMIT_HOME",
        "npm_config_cache",
    ),
    *(
        "YARN_CACHE_FOLDER",
        "BUN_INSTALL_CACHE_DIR",
        "DENO_DIR",
        "GOCACHE",
        "GOLANGCI_LINT_CACHE",
        "CCACHE_DIR",
    ),
    *("COMPOSER_CACHE_DIR", "CLANG_MODULE_CACHE_PATH", "MISE_CACHE_DIR"),
)
# Each of these holds a cache of the project's, which is in the project unless the user has moved it.
_MOVED_CACHE_VARIABLES = ("MYPY_CACHE_DIR", "RUFF_CACHE_DIR", "PYTHONPYCACHEPREFIX", "NPM_CONFIG_CACHE")
# A job that could change these, in an agent's folder, would have its code run in the user's next session.
_AGENT_CONFIGURATION = (
    *(
        "settings.json",
        "settings.local.json",
        "config.toml",
        "config.json",
        "config.yaml",
        "mcp.json",
        ".env",
    ),
    *("mcp-config.json", "models.json", "opencode.json", "opencode.jsonc", "hooks.json", "hooks", "plugin"),
    *("plugins", "extensions", "commands", "agents", "skills", "rules", "policies", "tool", "tools", "local"),
)
_KEYCHAINS = "~/Library/Keychains"


class RuleConfinement(Confinement):
    has_private_folders = False

    def filter_variables(self, env: Mapping[str, str]) -> dict[str, str]:
        kept = super().filter_variables(env)
        moved = [name for name in _MOVED_CACHE_VARIABLES if name in kept]
        for name in (*_CACHE_VARIABLES, *moved):
            if not (kept.get(name) and self._sandbox.is_shared(resolve_path(kept[name]))):
                kept[name] = str(self._storage.with_name("caches") / name.lower())
        # Bubblewrap shows a hidden file as empty. Here it cannot be opened, and that is fatal to git.
        home = Path(kept.get("HOME", "/"))
        config = Path(kept.get("XDG_CONFIG_HOME") or home / ".config")
        git_settings = (home / ".gitconfig", config / "git/config", kept.get("GIT_CONFIG_GLOBAL", "/"))
        if any(Mount(resolve_path(path), "hide") in self._fixed_mounts for path in git_settings):
            kept["GIT_CONFIG_GLOBAL"] = os.devnull
        return kept

    def list_rules(self, settings: Sequence[Path] = ()) -> list[PathRule]:
        """Return the rules of one job. `settings` are the folders of the job's agent."""
        layout = [Mount(path, "write") for path in self._sandbox.temporary_folders]
        # A login may be in the keychain, and so may git's and gh's. Only an agent gets it.
        layout.append(Mount(resolve_path(os.path.expanduser(_KEYCHAINS)), "write" if settings else "hide"))
        folders = [path for path in map(resolve_path, settings) if self._is_private(path)]
        instructions = [name for agent in KNOWN_AGENTS.values() for name in agent.instruction_files]
        agents = KNOWN_AGENTS.values()
        logins = {
            resolve_path(path) for agent in agents for path in agent.locate_refreshed_logins(os.environ)
        }
        for folder in folders:
            layout.append(Mount(folder, "write"))
            protected = {folder / name for name in (*_AGENT_CONFIGURATION, *instructions)}
            layout += [Mount(path, "read") for path in protected - logins]
        layout += [*self._fixed_mounts, *(Mount(path, "write") for path in self._prepare_shared(settings))]
        return build_rules(mount for mount in layout if not mount.source)

    def wrap(self, argv: Sequence[str], settings: Sequence[Path], access: NetworkAccess) -> list[str]:
        sandbox, rules, entries = self._sandbox, self.list_rules(settings), self._list_entries(access)
        argv = mounts.start_through_shell(argv)
        if sandbox.kind == "srt":
            srt_settings = srt.build_settings(rules, is_network_closed=entries is not None)
            argv = srt.build_command(sandbox.program, srt_settings, self._storage / "srt", argv)
            entries = [NetworkEntry("*")] if entries is None else entries
        else:
            services = None if entries is None else self._list_closed_services(AllowList(entries))
            argv = [sandbox.program, "-p", seatbelt.build_profile(rules, services), *argv]
        if entries is None:
            return argv
        return build_gate_command(entries, access.log, access.asker, argv, has_namespace=False)

    def _list_closed_services(self, allow_list: AllowList) -> seatbelt.UsersServices:
        try:
            ports, sockets = this_machine.list_listening_ports(), this_machine.list_unix_sockets()
        except OSError as error:
            raise MachineError(f"the sandbox cannot close the network: {error}") from None
        return seatbelt.UsersServices(
            ports=[port for port in ports if not allow_list.allows(LOOPBACK, port)],
            sockets=[path for path in sockets if not self._sandbox.is_shared(path)],
        )

    def _make_private(self, paths: Iterable[Path]) -> list[Path]:
        return []
