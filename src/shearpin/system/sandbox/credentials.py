"""This module lists the files, sockets and variables that would let a job act as the user.

With them, a job could reach a forge, log in over SSH, or use a service that runs outside the sandbox.
"""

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
    *(
        ".orbstack/run",
        ".rd/docker.sock",
        "Library/Containers/com.docker.docker",
        "Library/Cookies",
        "Library/Safari",
    ),
    *(
        f"Library/Application Support/{name}"
        for name in ("Google/Chrome", "Chromium", "Firefox", "BraveSoftware")
    ),
    *(f"Library/Application Support/{name}" for name in ("Microsoft Edge", "glab-cli", "tea")),
)
_IN_CONFIG = (
    *("git/credentials", "gh", "hub", "glab-cli", "tea", "temporalio", "github-copilot"),
    *("google-chrome", "chromium", "BraveSoftware", "microsoft-edge", "mozilla/firefox"),
)
_SERVICE_SOCKETS = (
    *("/run/docker.sock", "/var/run/docker.sock", "/run/docker", "/run/containerd", "/run/podman"),
    *("/run/dbus", "/run/systemd/private", "/run/snapd.socket", "/run/libvirt", "/run/screen", "/run/WSL"),
    *("/var/lib/incus/unix.socket", "/var/snap/lxd/common/lxd/unix.socket", "/tmp/.X11-unix"),
)
_IN_TEMP = ("ssh-*/agent.*", "tmux-[0-9]*", "nvim.*", "emacs[0-9]*", "vscode-*.sock", "krb5cc_*")
# Each of these variables holds the path of a socket, or of a file or folder with credentials.
_PATH_VARIABLES = (
    *("SSH_AUTH_SOCK", "DBUS_SESSION_BUS_ADDRESS", "DOCKER_HOST", "CONTAINER_HOST", "TMUX", "NVIM", "NETRC"),
    *("VSCODE_GIT_IPC_HANDLE", "VSCODE_IPC_HOOK_CLI", "GH_CONFIG_DIR", "GLAB_CONFIG_DIR"),
    *("GNUPGHOME", "XAUTHORITY"),
)
_FORGE_NAMES = "GH|GITHUB|GITLAB|GL|GLAB|GITEA|FORGEJO|CODEBERG|BITBUCKET|GIT|AZURE_DEVOPS"
_TOKEN_VARIABLE = re.compile(
    # A forge's token, such as GITHUB_TOKEN or MY_GITLAB_API_PAT.
    rf"(.*_)?({_FORGE_NAMES})_(.*_)?(TOKEN|PAT|PASSWORD)"
    # The tokens that GitLab CI, Azure Pipelines and GitHub Actions give to a job.
    r"|CI_JOB_TOKEN|CI_REPOSITORY_URL|SYSTEM_ACCESSTOKEN|ACTIONS_.*_TOKEN"
    # The ways in which git and SSH get a password or a key.
    r"|(GIT|SSH)_ASKPASS|GIT_SSH(_COMMAND)?|SSH_AGENT_PID|SSH_PRIVATE_KEY"
)
# This matches the value of a GitHub or GitLab token, such as `ghp_...` or `glpat-...`.
_FORGE_TOKEN = re.compile(r"(gh[pousr]_|github_pat_|glpat-)[\w.-]{20,}")
# A variable is normally hidden if its value looks like a forge's token. That does not apply if its name
# matches this pattern, because the token is then needed to install packages from the forge's registry.
_PACKAGE_VARIABLE = re.compile(
    r"NPM|NODE_AUTH|YARN|PIP_|UV_|POETRY|CARGO|BUNDLE|MAVEN|GRADLE|GPR_|PACKAGE|PKG|REGISTRY"
)
_MAX_SETTINGS_BYTES = 1 << 20
# This matches a setting that may hold a token: an extra HTTP header, a URL with a login, or a password.
_SECRET_IN_GIT_SETTINGS = re.compile(r"extraheader|https?://[^/\s]+@|password=", re.IGNORECASE)
# This captures the path in a credential helper or an SSH command: `store --file ~/.tokens`, or `ssh -i ~/key`.
_PATH_OPTION = re.compile(r"""(?:--file|--socket|-i)[= ]["']?([~/][^\s"']+)""")


def list_secret_paths(env: Mapping[str, str], home: Path, git_settings: Mapping[str, str]) -> list[Path]:
    """Return the files, folders and sockets to hide, whether or not they exist yet."""
    config = Path(env.get("XDG_CONFIG_HOME") or home / ".config")
    paths = [*(home / name for name in _IN_HOME), *(config / name for name in _IN_CONFIG)]
    paths += [
        Path(env.get("XDG_CACHE_HOME") or home / ".cache", "git/credential"),
        *map(Path, _SERVICE_SOCKETS),
    ]
    for temp in {"/tmp", env.get("TMPDIR") or "/tmp", env.get("TMUX_TMPDIR") or "/tmp"}:
        paths += (Path(temp, name) for pattern in _IN_TEMP for name in glob.glob(pattern, root_dir=temp))
    paths += filter(None, (_extract_path(env.get(name, "")) for name in _PATH_VARIABLES))
    helpers = [
        value for key, value in git_settings.items() if re.match(r"credential\.|core\.sshcommand", key)
    ]
    for command in (*helpers, env.get("GIT_SSH_COMMAND", "")):
        named_paths = _PATH_OPTION.findall(command)
        paths += (Path(os.path.expanduser(path)) for path in named_paths)
    for settings in (home / ".gitconfig", config / "git/config", Path(env.get("GIT_CONFIG_GLOBAL", ""))):
        text = read_untrusted(Path(os.path.realpath(settings)), _MAX_SETTINGS_BYTES) or b""
        if _SECRET_IN_GIT_SETTINGS.search(text.decode(errors="replace")):
            paths.append(settings)
    return paths


def remove_secret_variables(env: Mapping[str, str], writable: Collection[Path]) -> dict[str, str]:
    """Return the variables, except those that hold a token or the path of something hidden.

    `writable` has the paths that the spec opens to jobs. A variable that points to one of them is kept.
    """
    git_settings = {name for name in env if re.fullmatch(r"GIT_CONFIG_(COUNT|KEY_\d+|VALUE_\d+)", name)}
    git_settings_hold_secret = any(_SECRET_IN_GIT_SETTINGS.search(env[name]) for name in git_settings)

    def is_hidden(name: str) -> bool:
        if name in _PATH_VARIABLES and (path := _extract_path(env[name])):
            return Path(os.path.realpath(path)) not in writable
        if _FORGE_TOKEN.fullmatch(env[name]) and not _PACKAGE_VARIABLE.search(name.upper()):
            return True
        return bool(_TOKEN_VARIABLE.fullmatch(name)) or (git_settings_hold_secret and name in git_settings)

    visible = {name: value for name, value in env.items() if not is_hidden(name)}
    # An empty credential helper makes git forget the helpers in its settings.
    visible["GIT_CONFIG_PARAMETERS"] = "'credential.helper='"
    return visible


def _extract_path(value: str) -> Path | None:
    """Return the absolute path in a value such as `/tmp/x,1,0`, `unix:///run/x` or `unix:path=/run/x`."""
    match = re.match(r"(?:unix://|unix:path=)?(/[^,;]+)", value)
    if not match:
        return None
    return Path(match[1])
