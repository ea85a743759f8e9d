"""This module applies the sandbox to one workspace with Seatbelt or `srt`.

Unlike bubblewrap, these programs can only allow or deny a path. They cannot mount another folder in its
place, so a job cannot have a private version of a folder. Instead:

    temporary folders    are shared with the user, apart from what the policy hides or protects in them
    caches               are read-only; variables like PIP_CACHE_DIR point tools at new ones in the workspace
    an agent's settings  are shared with the user, but the files that say what the agent runs are read-only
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
from shearpin.system.sandbox.confinement import Confinement
from shearpin.system.sandbox.mounts import Mount, resolve_path
from shearpin.system.sandbox.path_rules import PathRule, build_rules, find_access

_CACHE_VARIABLES = (
    *("PIP_CACHE_DIR", "UV_CACHE_DIR", "POETRY_CACHE_DIR", "PDM_CACHE_DIR", "PRE_COMMIT_HOME"),
    *("npm_config_cache", "BUN_INSTALL_CACHE_DIR", "DENO_DIR", "GOCACHE", "GOLANGCI_LINT_CACHE"),
    *("CCACHE_DIR", "COMPOSER_CACHE_DIR", "CLANG_MODULE_CACHE_PATH", "MISE_CACHE_DIR"),
    # Copilot CLI unpacks itself here, and cannot start if that fails.
    "COPILOT_PKG_CACHE_HOME",
)
# These variables are redirected only if the user has set them. When one is unset, its tool may keep the cache
# inside the project, as Yarn does with its packages, and that must go on working.
_MOVED_CACHE_VARIABLES = (
    *("MYPY_CACHE_DIR", "RUFF_CACHE_DIR", "PYTHONPYCACHEPREFIX"),
    *("NPM_CONFIG_CACHE", "YARN_CACHE_FOLDER"),
)
# A job that could change these, in an agent's folder, would have its code run in the user's next session.
_AGENT_CONFIGURATION = (
    *("settings.json", "settings.local.json", "config.toml", "config.json", "config.yaml", "mcp.json"),
    *(".env", "trustedFolders.json", "trusted_hooks.json", "packages"),
    *("mcp-config.json", "models.json", "hooks.json", "hooks", "plugin"),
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
        # A hidden file cannot be opened here, whereas bubblewrap shows it as empty. Git and Go fail on that,
        # so their variables name /dev/null instead.
        home = Path(kept.get("HOME", "/"))
        config = Path(kept.get("XDG_CONFIG_HOME") or home / ".config")
        files_by_variable = {
            "GIT_CONFIG_GLOBAL": (
                home / ".gitconfig",
                config / "git/config",
                kept.get("GIT_CONFIG_GLOBAL", "/"),
            ),
            "NETRC": (home / ".netrc",),
        }
        rules = build_rules(mount for mount in self._fixed_mounts if not mount.source)
        for name, files in files_by_variable.items():
            if any(
                os.path.exists(file) and find_access(rules, resolve_path(file)) == "none" for file in files
            ):
                kept[name] = os.devnull
        if self.is_network_closed:
            # Java reaches 127.0.0.1 through an IPv6 socket, which Seatbelt does not take for loopback.
            kept["JAVA_TOOL_OPTIONS"] = (
                f"{kept.get('JAVA_TOOL_OPTIONS', '')} -Djava.net.preferIPv4Stack=true".strip()
            )
        return kept

    def list_rules(self, settings: Sequence[Path] = ()) -> list[PathRule]:
        """Return the rules of one job. `settings` are the folders of the job's agent."""
        layout = [Mount(path, "write") for path in self._sandbox.temporary_folders]
        # Only an agent gets the keychain. Its login may be there, but so may those of git and gh.
        layout.append(Mount(resolve_path(os.path.expanduser(_KEYCHAINS)), "write" if settings else "hide"))
        folders = [path for path in map(resolve_path, settings) if self._is_private(path)]
        agents = KNOWN_AGENTS.values()
        own_names = [
            name
            for agent in agents
            for name in (*agent.settings_files, *agent.instruction_files, *agent.personal_instruction_files)
        ]
        logins = {
            resolve_path(path) for agent in agents for path in agent.locate_refreshed_logins(os.environ)
        }
        for folder in folders:
            layout.append(Mount(folder, "write"))
            protected = {folder / name for name in (*_AGENT_CONFIGURATION, *own_names)}
            layout += [Mount(path, "read") for path in protected - logins]
        layout += [*self._fixed_mounts, *(Mount(path, "write") for path in self._prepare_shared(settings))]
        return build_rules(mount for mount in layout if not mount.source)

    def wrap(
        self, argv: Sequence[str], settings: Sequence[Path], model_hosts: Sequence[NetworkEntry]
    ) -> list[str]:
        sandbox, rules, entries = (
            self._sandbox,
            self.list_rules(settings),
            self.list_allowed_hosts(model_hosts),
        )
        argv = mounts.start_through_shell(argv)
        if sandbox.kind == "srt":
            srt_settings = srt.build_settings(rules, is_network_closed=entries is not None)
            argv = srt.build_command(sandbox.program, srt_settings, self._storage / "srt", argv)
            # `srt` always needs the gate, so an open network becomes a gate that allows every host.
            entries = [NetworkEntry("*")] if entries is None else entries
        else:
            services = None if entries is None else self._list_closed_services(AllowList(entries))
            argv = [sandbox.program, "-p", seatbelt.build_profile(rules, services), *argv]
        if entries is None:
            return argv
        self._network_storage.mkdir(exist_ok=True)
        return build_gate_command(entries, self.refusal_log, argv, has_namespace=False)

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
