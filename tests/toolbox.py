"""The real tools that tests drive, and the clean environment in which they do it."""

import os
import shlex
import shutil
import sys
from pathlib import Path

import pytest

TOOLS = Path(os.environ.get("SHEARPIN_TEST_TOOLS") or Path.home() / ".cache/shearpin-test-tools")
SYSTEM_PATH = ["/usr/bin", "/bin", "/usr/sbin", "/sbin"]
PLUGINS = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "", "PYTEST_ADDOPTS": "-p no:anyio -p no:unraisableexception"}
"""What to add to `clean_env` for pytest to load its plugins. anyio's only comes with the SDKs."""
COVERAGE_PLUGIN = {"PYTEST_PLUGINS": "pytest_cov.plugin"}
"""What to add for `--cov` alone. Loading every plugin of the development tools would nearly double each run."""


def need(condition, what):
    """Skip for a user who lacks a tool. In CI, a missing tool is a failure."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}; see CONTRIBUTING.md")


def tool(name):
    """The path of a toolchain's program. Never use this for an agent: those come only from TOOLS."""
    folders = [
        TOOLS / "node_modules/.bin",
        TOOLS / "task-runners/node_modules/.bin",
        *(TOOLS / part / "bin" for part in ("venv", "go", "mise", "gradle")),
    ]
    folders.append(os.environ["PATH"])
    found = shutil.which(name, path=os.pathsep.join(map(str, folders)))
    need(found, name)
    return Path(found)


def clean_env(home):
    """No keys, no settings and no agents from this machine; `python` and `pytest` are the tests' own."""
    home.mkdir(parents=True, exist_ok=True)
    path = [str(Path(sys.executable).parent), *SYSTEM_PATH]
    env = {"HOME": str(home), "PATH": os.pathsep.join(path), "LANG": "C.UTF-8", "GIT_CONFIG_NOSYSTEM": "1"}
    # Looking for pydantic's plugins among the development tools would add a tenth to each start of Shearpin.
    env["PYDANTIC_DISABLE_PLUGINS"] = "1"
    # quick_exit.pth reads this.
    env["QUICK_PYTHON_EXIT"] = "1"
    # Plugins, and collecting garbage at the end, would add a third to each of the projects' own runs of pytest.
    return env | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "-p no:unraisableexception"}


def toolchain_env(*programs):
    """What to add to `clean_env` for these programs to be found, and to work offline."""
    folders = dict.fromkeys(str(tool(name).parent) for name in programs)
    return {
        "PATH": os.pathsep.join([*folders, str(Path(sys.executable).parent), *SYSTEM_PATH]),
        "RUSTUP_HOME": os.environ.get("RUSTUP_HOME") or str(Path.home() / ".rustup"),
        "CARGO_NET_OFFLINE": "true",
        "CGO_ENABLED": "0",
        "GOCACHE": str(TOOLS / "go-cache"),
        "GOPROXY": "off",
        "GOTOOLCHAIN": "local",
        "npm_config_offline": "true",
        "npm_config_update_notifier": "false",
    }


def quick_node_env(folder):
    """Like `toolchain_env("npm")`, with a Node that does not optimise, which takes a third of a small run of tsc."""
    env = toolchain_env("npm", "node")
    write(folder, {"bin/node": f'#!/bin/sh\nexec {shlex.quote(str(tool("node")))} --no-opt "$@"\n'})
    (folder / "bin/node").chmod(0o755)
    return env | {"PATH": f"{folder / 'bin'}{os.pathsep}{env['PATH']}"}


def use_newest_tools(project):
    """Give a project the newest releases of the tools. Returns what to add to `clean_env`."""
    newest = TOOLS / "newest"
    need((newest / "stamp").exists(), "the newest tools (`make newest-tools`)")
    link_node_modules(project, newest)
    env = toolchain_env("node", "go")
    folders = (newest / "venv/bin", project / "node_modules/.bin", newest / "toolchains/bin", env["PATH"])
    return env | {"PATH": os.pathsep.join(map(str, folders))}


def link_node_modules(project, tools=TOOLS):
    """Give a project the Node tools, in a real folder of links so that their caches stay in it."""
    need((tools / "node_modules").is_dir(), "the Node tools")
    (project / "node_modules").mkdir()
    for entry in (tools / "node_modules").iterdir():
        (project / "node_modules" / entry.name).symlink_to(entry)


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
