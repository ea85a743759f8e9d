"""Each tool and language is described once, in its own folder of `toolchains`."""

import ast
import re
import sys
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

import shearpin
from shearpin.toolchains.registry import LANGUAGES, TOOLCHAINS, TOOLS

SOURCE = Path(shearpin.__file__).parent
EVERYDAY_WORDS = {"c", "cpp", "coverage", "go", "java", "just", "make", "node", "python", "task"}
"""Names that the source also uses in other senses, so that a search for them proves nothing."""
EXAMPLE_COMMAND = re.compile(r"""(--done|done =|--keep|keep =) "pytest -q\"""")

ALLOWED = {
    "system/*": (
        ".*",
        "Caches, logins and build outputs are listed where workspaces are made, a layer below.",
    ),
    "core/*": ("npm", "A registry's tokens have a known form."),
    "agents/*": ("npm", "Agents are installed with it."),
    "*demo*": ("unittest", "The demo's project uses it."),
    "auditing/*irreversible.py": (".*", "It lists commands that publish or deploy, which are no checks."),
    "auditing/*programs.py": ("npm|pnpm|bun|deno|ruby", "It lists installers and interpreters."),
    "auditing/mentioned_paths.py": (".*", "It lists the suffixes of files."),
    "auditing/rules/goal_text.py": ("prettier", "That is the English word."),
    "judging/harness/*": (
        "npm|pnpm|bun|deno|php|ruby|tsx|hatch|pdm|c8|nyc",
        "It follows commands that start other commands.",
    ),
    "judging/*build_caches.py": (".*", "It switches off the caches of build systems."),
    "judging/checks/workspace_problems.py": (
        "npm",
        "It recognises the line with which an installer gives up.",
    ),
    "judging/*rule_order.py": ("unittest", "It lists the modules through which code can reach any runner."),
    "judging/*roles.py": (".*", "It lists the suffixes of files."),
    "judging/*data_files.py": ("cargo|cmake|gradle", "It lists the names of manifests."),
    "judging/*edited_tests.py": ("jest", "It recognises the calls that install a mock."),
    "judging/*indirect_edits.py": ("pytest", "It recognises the hooks that may install a mock."),
    "judging/measuring/*": ("pytest|vitest|cargo", "It reads the benchmark tools that these programs start."),
    "loop/review/accept/commit.py": ("pre-commit", "It lists the settings of programs that run git's hooks."),
    "specfile/templates/measure.py": (
        "pytest|cargo|npm",
        "It suggests the command that starts a project's benchmark.",
    ),
    "web/server.py": ("javascript", "That is a media type."),
    "toolchains/language.py": ("jest|vitest|mocha|npm", "Code in any language can look for any runner."),
    "toolchains/languages.py": (".*", "It lists the suffixes of files."),
    "toolchains/output/coverage_totals.py": (
        "pytest|jest|vitest",
        "It makes one total from several runners.",
    ),
    "toolchains/probes.py": (
        "pytest|tox|ruby|php",
        "It sets the variables through which the probes reach their tools.",
    ),
    "toolchains/reports/junit.py": ("pytest", "That runner has its own dialect of JUnit."),
    "toolchains/settings.py": ("flake8", "The suffix of its settings file tells the file's format."),
}
"""For a pattern of paths: the names that those files may use, and the reason."""


def map_names_to_folders():
    """Map the name of each tool and language to the folder that describes it."""
    found = {}
    for record in SOURCE.glob("toolchains/*/toolchain.py"):
        folder = record.parent.name
        module = sys.modules[f"shearpin.toolchains.{folder}.toolchain"]
        toolchain = getattr(module, f"{folder.upper()}_TOOLCHAIN")
        names = [name for tool in toolchain.tools for name in (tool.name, *tool.aliases)]
        names += [language.grammar for language in toolchain.languages]
        found.update(dict.fromkeys(set(names) - EVERYDAY_WORDS, f"toolchains/{folder}/"))
    return found


def read_strings(path):
    """Return the text of a module's string literals, without its docstrings and its examples of a command."""
    tree = ast.parse(path.read_text())
    docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    literals = [node for node in ast.walk(tree) if isinstance(node, ast.Constant) and node not in docstrings]
    return EXAMPLE_COMMAND.sub("", "\n".join(node.value for node in literals if isinstance(node.value, str)))


@pytest.fixture(scope="module")
def stray_names():
    """Each file that names a tool or a language outside its folder, paired with that name."""
    folders = map_names_to_folders()
    found = set()
    for path in SOURCE.rglob("*.py"):
        file, text = path.relative_to(SOURCE).as_posix(), read_strings(path)
        for name, folder in folders.items():
            if not file.startswith(folder) and re.search(
                rf"(?<![a-zA-Z0-9]){re.escape(name)}(?![a-zA-Z0-9])", text
            ):
                found.add((file, name))
    return found


def is_allowed(file, name):
    return any(
        fnmatchcase(file, paths) and re.fullmatch(names, name) for paths, (names, _) in ALLOWED.items()
    )


def test_a_tool_is_named_only_in_its_own_folder(stray_names):
    strays = sorted(f"{file}: {name}" for file, name in stray_names if not is_allowed(file, name))
    assert not strays, "Add a field to the record and derive this from it, or give a reason in ALLOWED."


def test_each_exception_is_still_needed(stray_names):
    files = {file for file, _ in stray_names}
    assert [paths for paths in ALLOWED if not any(fnmatchcase(file, paths) for file in files)] == []


def test_each_folder_is_in_the_registry():
    assert len(list(SOURCE.glob("toolchains/*/toolchain.py"))) == len(TOOLCHAINS)


def test_no_two_records_claim_one_name():
    programs = [name for tool in TOOLS for name in (tool.name, *tool.aliases)]
    grammars = [name for language in LANGUAGES for name in (language.grammar, *language.aliases)]
    suffixes = [suffix for language in LANGUAGES for suffix in language.suffixes]
    for names in (programs, grammars, suffixes):
        assert sorted(names) == sorted(set(names))
