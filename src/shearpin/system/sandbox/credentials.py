"""What would let a sandboxed job act as the user: on a forge, over SSH, or through a service outside."""

import glob
import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from shearpin.system.files import read_untrusted

_IN_HOME = (
    *(".ssh", ".gnupg", ".netrc", ".git-credentials", ".git-credential-cache", ".gcm", ".password-store"),
    *(".local/share/keyrings", ".1password", ".docker/run", ".docker/desktop", ".colima", ".lima", ".screen"),
    *(".Xauthority", ".mozilla/firefox", ".thunderbird", ".bash_history", ".zsh_history"),
)
_IN_CONFIG = (
    *("git/credentials", "gh", "hub", "glab-cli", "tea", "temporalio", "github-copilot"),
    *("google-chrome", "chromium", "BraveSoftware", "microsoft-edge", "mozilla/firefox"),
)
_SERVICES = (
    *("/run/docker.sock", "/var/run/docker.sock", "/run/docker", "/run/containerd", "/run/podman"),
    *("/run/dbus", "/run/systemd/private", "/run/snapd.socket", "/run/libvirt", "/run/screen", "/run/WSL"),
    *("/var/lib/incus/unix.socket", "/var/snap/lxd/common/lxd/unix.socket", "/tmp/.X11-unix"),
)
_IN_TEMP = ("ssh-*/agent.*", "tmux-[0-9]*", "nvim.*", "emacs[0-9]*", "vscode-*.sock", "krb5cc_*")
# Each holds the path of a socket, or of a place with credentials.
_POINTERS = (
    *("SSH_AUTH_SOCK", "DBUS_SESSION_BUS_ADDRESS", "DOCKER_HOST", "CONTAINER_HOST", "TMUX", "NVIM", "NETRC"),
    *(
        "VSCODE_GIT_IPC_HANDLE",
        "VSCODE_IPC_HOOK_CLI",
        "GH_CONFIG_DIR",
        "GLAB_CONFIG_DIR",
        "GNUPGHOME",
        "XAUTHORITY",
    ),
)
_TOKENS = re.compile(
    r"(.*_)?(GH|GITHUB|GITLAB|GL|GLAB|GITEA|FORGEJO|CODEBERG|BITBUCKET|GIT|AZURE_DEVOPS)"
    r"_(.*_)?(TOKEN|PAT|PASSWORD)|CI_JOB_TOKEN|CI_REPOSITORY_URL|SYSTEM_ACCESSTOKEN|ACTIONS_.*_TOKEN"
    r"|(GIT|SSH)_ASKPASS|GIT_SSH(_COMMAND)?|SSH_AGENT_PID|SSH_PRIVATE_KEY"
)
_FORGE_TOKEN = re.compile(r"(gh[pousr]_|github_pat_|glpat-)[\w.-]{20,}")
# A forge's token under such a name is there to install packages from the forge's registry.
_FOR_PACKAGES = re.compile(
    r"NPM|NODE_AUTH|YARN|PIP_|UV_|POETRY|CARGO|BUNDLE|MAVEN|GRADLE|GPR_|PACKAGE|PKG|REGISTRY"
)
_IN_GIT_SETTINGS = re.compile(r"extraheader|https?://[^/\s]+@|password=", re.IGNORECASE)


def places(env: Mapping[str, str], home: Path, git_settings: Mapping[str, str]) -> list[Path]:
    """The files, folders and sockets to hide, whether or not they exist yet."""
    config = Path(env.get("XDG_CONFIG_HOME") or home / ".config")
    found = [*(home / name for name in _IN_HOME), *(config / name for name in _IN_CONFIG)]
    found += [Path(env.get("XDG_CACHE_HOME") or home / ".cache", "git/credential"), *map(Path, _SERVICES)]
    for temp in {"/tmp", env.get("TMPDIR") or "/tmp", env.get("TMUX_TMPDIR") or "/tmp"}:
        found += (Path(temp, name) for pattern in _IN_TEMP for name in glob.glob(pattern, root_dir=temp))
    found += filter(None, (_target(env.get(name, "")) for name in _POINTERS))
    helpers = [
        value for key, value in git_settings.items() if re.match(r"credential\.|core\.sshcommand", key)
    ]
    for command in (*helpers, env.get("GIT_SSH_COMMAND", "")):
        named = re.findall(r"""(?:--file|--socket|-i)[= ]["']?([~/][^\s"']+)""", command)
        found += (Path(os.path.expanduser(path)) for path in named)
    for settings in (home / ".gitconfig", config / "git/config", Path(env.get("GIT_CONFIG_GLOBAL", ""))):
        text = read_untrusted(Path(os.path.realpath(settings)), 1 << 20) or b""
        found += [settings] if _IN_GIT_SETTINGS.search(text.decode(errors="replace")) else []
    return found


def without(env: Mapping[str, str], opened: Collection[Path]) -> dict[str, str]:
    """The variables, less the tokens and those that lead to something hidden."""
    passed = re.compile(r"GIT_CONFIG_(COUNT|KEY_\d+|VALUE_\d+)")
    tainted = any(_IN_GIT_SETTINGS.search(value) for name, value in env.items() if passed.fullmatch(name))

    def withheld(name: str) -> bool:
        if name in _POINTERS and (target := _target(env[name])):
            return Path(os.path.realpath(target)) not in opened
        if _FORGE_TOKEN.fullmatch(env[name]) and not _FOR_PACKAGES.search(name.upper()):
            return True
        return bool(_TOKENS.fullmatch(name) or (tainted and passed.fullmatch(name)))

    # An empty helper makes git forget those in its settings.
    return {k: v for k, v in env.items() if not withheld(k)} | {
        "GIT_CONFIG_PARAMETERS": "'credential.helper='"
    }


def _target(value: str) -> Path | None:
    found = re.match(r"(?:unix://|unix:path=)?(/[^,;]+)", value)
    return Path(found[1]) if found else None
