"""This module installs the probes: plug-ins and shims that record the results of the tools inside a check.

A shim is a shell script that wraps a tool, by coming first on PATH under the tool's name. A shell hook is a script that
the check's shell loads first, for a tool that projects start by its path, such as `./gradlew`.

The probes reach the tools through the check's environment, so the command stays as it was typed. A probe writes
what a tool found to a side file, which `toolchains.readers` reads. If a probe cannot attach, the tool runs as it
always does and its printed output is read instead. The probes use these variables:

    SHEARPIN_REPORTS   the folder for side files
    SHEARPIN_PROBES    the folder of the probes
    SHEARPIN_ORIGIN    the user's checkout, from which no source may be loaded
    SHEARPIN_RECORD    "on", and the tools whose output may be changed. It is set only until a tool starts, so that
                       programs which its tests start are not recorded
    SHEARPIN_ADDOPTS   Shearpin's part of PYTEST_ADDOPTS, which a probe removes again when its tool starts

If the folder for side files has `focus.json`, a probe may run only the tests that the file names.
"""

import json
import os
import shlex
import shutil
from collections.abc import Collection, Mapping
from dataclasses import asdict
from pathlib import Path

from shearpin.system.files import read_untrusted
from shearpin.system.git.runner import Git
from shearpin.toolchains.registry import TOOLS

_SOURCES = Path(__file__).parent
# The Node probe is kept in a folder of this name, because Node's own coverage leaves out such folders.
_NODE_PROBE_FOLDER = "node_modules"
_MAX_BYTES_TO_READ = 1024 * 1024
_SHIMS = {tool.name: tool.shim for tool in TOOLS if tool.shim}
_SHIMS_ON_DEMAND = {tool.name for tool in TOOLS if tool.is_shim_on_demand}
_SHELL_HOOKS = [tool.shell_hook for tool in TOOLS if tool.shell_hook]
_PYTEST_SETTINGS = ("pytest.ini", ".pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg")
# The file is one statement, and compiles the probe under a made-up file name. coverage.py then leaves the
# probe out of its total.
_SITECUSTOMIZE = (
    "exec(compile({source!r}, '<shearpin>', 'exec'), {{'__name__': 'shearpin_probe', 'FOLDER': {folder!r}}})"
    " if __import__('sys').version_info >= (3, 8) else None  # pragma: no cover\n"
)


def install(folder: Path) -> None:
    """Write the probes into a private folder whose path has no spaces."""
    python = folder / "python"
    special_targets = {"python": python / "hooks", "node": folder / _NODE_PROBE_FOLDER}
    for source in _SOURCES.glob("*/probe"):
        target = special_targets.get(source.parent.name, folder / source.parent.name)
        target.mkdir(parents=True, exist_ok=True)
        # The pattern leaves out hidden files and `__pycache__`.
        for file in source.glob("[A-Za-z]*.*"):
            shutil.copyfile(file, target / file.name)
    hooks = [{"name": tool.name, **asdict(tool.node_hook)} for tool in TOOLS if tool.node_hook]
    (folder / _NODE_PROBE_FOLDER / "tools.json").write_text(json.dumps(hooks))
    startup = (python / "hooks/startup.py").read_text()
    (python / "sitecustomize.py").write_text(_SITECUSTOMIZE.format(source=startup, folder=str(python)))
    (folder / "php/shearpin.ini").write_text(f'auto_prepend_file = "{folder}/php/prepend.php"\n')
    for name, script in _SHIMS.items():
        shim = folder / name / name
        shim.parent.mkdir(exist_ok=True)
        shim.write_text((_SOURCES / "shim_prelude.sh").read_text() + script.read_text())
        shim.chmod(0o755)
    for shell_hook in _SHELL_HOOKS:
        shutil.copyfile(shell_hook.script, folder / shell_hook.script.name)


def build_command_prefix(probes: Path, origin: Path) -> str:
    """Return the shell text that goes before each check, to load the shell hooks that the repository needs."""
    git = Git.for_user_repository(origin)
    needed_hooks = [hook for hook in _SHELL_HOOKS if git.text("ls-files", "--", *hook.project_files)]
    return "".join(f". {probes / hook.script.name}; " for hook in needed_hooks)


def instrument(
    env: Mapping[str, str],
    probes: Path,
    side_file_folder: Path,
    *,
    tools_to_reformat: frozenset[str],
    origin: Path,
    named_tools: Collection[str] = (),
) -> dict[str, str]:
    """Return the environment for one check, whose command names the tools in `named_tools`.

    `probes` is the folder that `install` filled, `side_file_folder` is the folder for side files, and `origin` is
    the user's checkout. Only the tools in `tools_to_reformat` may be made to print differently.
    """
    pytest_options = "--continue-on-collection-errors"
    if "pytest" in tools_to_reformat and not _has_junit_settings(env, origin):
        # This report is used only if the Python probe does not reach pytest. Its `xunit1`
        # form has line numbers.
        pytest_options += (
            f" -o junit_family=xunit1 {shlex.quote(f'--junitxml={side_file_folder}/pytest.xml')}"
        )
    path = env.get("PATH", os.defpath)
    # Some shims are used only if the check names their tool. Scripts work out where such a tool is installed
    # from its path on PATH, and a shim would mislead them.
    wanted = (name for name in _SHIMS if name in named_tools or name not in _SHIMS_ON_DEMAND)
    # A shim for a program that is not installed would fool `command -v`.
    shims = [str(probes / name) for name in wanted if shutil.which(name, path=path)]
    if shims:
        env = {**env, "PATH": os.pathsep.join([*shims, path])}
    return {
        **env,
        "PYTHONPATH": os.pathsep.join(filter(None, [str(probes / "python"), env.get("PYTHONPATH")])),
        "PYTEST_ADDOPTS": f"{pytest_options} {env.get('PYTEST_ADDOPTS', '')}".rstrip(),
        "NODE_OPTIONS": f"{env.get('NODE_OPTIONS', '')} --require {probes / _NODE_PROBE_FOLDER}/preload.cjs".lstrip(),
        "RUBYOPT": f"{env.get('RUBYOPT', '')} -r{probes}/ruby/preload.rb".lstrip(),
        # An empty entry in this list stands for PHP's own folder of settings.
        "PHP_INI_SCAN_DIR": f"{env.get('PHP_INI_SCAN_DIR', '')}{os.pathsep}{probes}/php",
        "SHEARPIN_PROBES": str(probes),
        "SHEARPIN_REPORTS": str(side_file_folder),
        "SHEARPIN_ORIGIN": os.path.realpath(origin),
        "SHEARPIN_RECORD": " ".join(["on", *sorted(tools_to_reformat)]),
        "SHEARPIN_ADDOPTS": pytest_options,
    }


def read_leaks(side_file_folder: Path) -> list[str]:
    """Return the source files in the user's own checkout that Python or Node loaded during the check."""
    # The probes end each path with a NUL, so whatever follows the last NUL is incomplete.
    data = read_untrusted(side_file_folder / "leaks", _MAX_BYTES_TO_READ) or b""
    return sorted({os.fsdecode(path) for path in data.split(b"\0")[:-1] if path.startswith(b"/")})


def _has_junit_settings(env: Mapping[str, str], origin: Path) -> bool:
    """Return True if the project's pytest settings mention JUnit.

    Shearpin's `--junitxml` would then replace the project's own report, or be refused if JUnit is off.
    """
    texts = (read_untrusted(origin / name, _MAX_BYTES_TO_READ) or b"" for name in _PYTEST_SETTINGS)
    return "junit" in env.get("PYTEST_ADDOPTS", "") or any(b"junit" in text for text in texts)
