"""This module lists the hosts that `registries` in `network` stands for: the public ones, and the user's mirrors.

Only the user's and the machine's settings count. A project's own files do not, because an agent may have written them.
"""

import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from shearpin.core.network_entries import NetworkEntry, parse_url
from shearpin.system.user_files import read_text_or_empty

PUBLIC_HOSTS = (
    *("pypi.org", "files.pythonhosted.org", "conda.anaconda.org", "repo.anaconda.com"),
    *("registry.npmjs.org", "registry.yarnpkg.com", "repo.yarnpkg.com", "jsr.io", "npm.jsr.io"),
    *("crates.io", "index.crates.io", "static.crates.io", "proxy.golang.org", "sum.golang.org"),
    *("repo.maven.apache.org", "repo1.maven.org", "plugins.gradle.org", "plugins-artifacts.gradle.org"),
    *("rubygems.org", "index.rubygems.org", "packagist.org", "repo.packagist.org"),
    *("api.nuget.org", "globalcdn.nuget.org", "repo.hex.pm", "pub.dev"),
)
# This matches the names of the variables that point a tool at another registry, such as `PIP_INDEX_URL` and
# `npm_config_registry`.
_MIRROR_VARIABLE = (
    r"(?i)(PIP|UV)_((EXTRA_)?INDEX_URL|(DEFAULT_)?INDEX|FIND_LINKS)|(P?NPM_CONFIG|YARN|BUN_CONFIG)_(@.*:)?REGISTRY"
    r"|YARN_NPM_REGISTRY_SERVER|COREPACK_NPM_REGISTRY|PIPENV_PYPI_MIRROR|PDM_PYPI_URL|GOPROXY|GOSUMDB"
    r"|CARGO_REGISTRIES_.*_INDEX|CONDA_CHANNEL(S|_ALIAS)|BUNDLE_MIRROR__.*|MVNW_REPOURL|HEX_MIRROR|PUB_HOSTED_URL"
)
# Each path starts with `/`, with `~`, or with a variable. Where that variable is not set, the path is skipped.
_SETTINGS_FILES = (
    *("$PIP_CONFIG_FILE", "$XDG_CONFIG_HOME/pip/pip.conf", "~/.pip/pip.conf", "/etc/pip.conf"),
    *("/etc/xdg/pip/pip.conf", "~/Library/Application Support/pip/pip.conf"),
    *("$UV_CONFIG_FILE", "$XDG_CONFIG_HOME/uv/uv.toml", "/etc/uv/uv.toml", "$CONDARC", "~/.condarc"),
    *(
        "$NPM_CONFIG_USERCONFIG",
        "$npm_config_userconfig",
        "$NPM_CONFIG_GLOBALCONFIG",
        "~/.npmrc",
        "/etc/npmrc",
    ),
    *("/usr/etc/npmrc", "/usr/local/etc/npmrc", "$XDG_CONFIG_HOME/pnpm/rc"),
    *("~/.yarnrc", "~/.yarnrc.yml", "~/.bunfig.toml", "$CARGO_HOME/config.toml", "$CARGO_HOME/config"),
    *("$GOENV", "$XDG_CONFIG_HOME/go/env", "~/Library/Application Support/go/env"),
    *("~/.m2/settings.xml", "~/.gradle/init.gradle", "~/.gemrc", "~/.bundle/config"),
    *("~/.nuget/NuGet/NuGet.Config", "$XDG_CONFIG_HOME/composer/config.json", "~/.composer/config.json"),
)
_URL = r"""https?://[^\s"'<>,|\]]+"""
# This matches a comment in XML, or a line that starts with `#`, `;` or `//`.
_COMMENT = r"(?s:<!--.*?-->)|^[ \t]*(#|;|//).*"
# This matches a setting that names registries, as in `index-url = URL`, `<url>URL` or a list's `- URL`, and
# captures its URLs. A proxy's setting must never match, because a proxy would reach any host.
_MIRROR_SETTING = (
    r"(?i)(?:(?<!publish-)(?<!check-)url|index|find-links|registry(?:server)?|goproxy|channel_alias"
    r"|bundle_mirror__\S+|^[ \t]*-"
    r"""|<add key="(?![^"]*proxy)[^"]*" value)"""
    rf"""((?:[\s"'=:>(\[,|]+(?:sparse\+)?{_URL})+)"""
)


def list_registry_entries(env: Mapping[str, str], home: Path) -> list[NetworkEntry]:
    texts = [value for name, value in env.items() if re.fullmatch(_MIRROR_VARIABLE, name)]
    for path in _list_settings_files(env, home):
        settings = re.sub(_COMMENT, "", read_text_or_empty(path), flags=re.MULTILINE)
        texts += re.findall(_MIRROR_SETTING, settings, flags=re.MULTILINE)
    mirrors = filter(None, map(parse_url, re.findall(_URL, " ".join(texts))))
    return list(dict.fromkeys([*map(NetworkEntry, PUBLIC_HOSTS), *mirrors]))


def _list_settings_files(env: Mapping[str, str], home: Path) -> list[Path]:
    # Map the first part of each path in `_SETTINGS_FILES` to a folder. For `/etc/pip.conf`, that part is "".
    folders = {"XDG_CONFIG_HOME": f"{home}/.config", "CARGO_HOME": f"{home}/.cargo", "~": str(home), "": "/"}
    folders |= {name: value for name, value in env.items() if os.path.isabs(value)}
    parts = (template.removeprefix("$").partition("/") for template in _SETTINGS_FILES)
    files = [Path(folders[start], rest) for start, _, rest in parts if start in folders]
    if node := shutil.which("node", path=env.get("PATH", "")):
        # npm's settings for the whole machine are beside Node, wherever that is installed.
        files.append(Path(node).resolve().parent.parent / "etc/npmrc")
    return files
