"""Following a check command through its wrappers, scripts, make targets and npm scripts."""

import glob
import posixpath
import re
import shlex
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from shearpin.judging.harness import make, shell, wrappers
from shearpin.judging.harness.calls import Script, ScriptCall
from shearpin.judging.harness.folders import FolderTracker, join
from shearpin.judging.harness.shell import ShellCommand
from shearpin.system.git.stored_tree import ProjectFiles
from shearpin.toolchains import settings
from shearpin.toolchains.registry import TOOLS, TOOLS_BY_NAME
from shearpin.toolchains.settings import Keys

_INTERPRETER = re.compile(r"(python|pypy)[\d.]*|node|tsx|ts-node|bun|deno|ruby|perl|php|Rscript|lua|\$.*")
SHELLS = ("sh", "bash", "dash", "zsh", "ksh", "source", ".")
_ALIASES = {alias: tool.name for tool in TOOLS for alias in tool.aliases}
_PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "bun")
_CONFIG_FLAG = re.compile(
    r"(?:-[cp]|--(?:[a-z]+-)?config(?:-file)?|--project|--rcfile|--require|--import)(?:=(.+))?"
)
_NAMED_AS_CHECK = re.compile(
    r"(?<![a-z])(check|test|lint|verif|valid|grade|judge|score|bench|ci\b)", re.IGNORECASE
)


@dataclass
class CheckFootprint:
    """What one check command reaches."""

    tools: set[str] = field(default_factory=set)
    piped: set[str] = field(default_factory=set)
    """Tools whose output goes to something other than the judge."""
    parts: set[tuple[str, Keys]] = field(default_factory=set)
    """The files, or parts of files, that it executes or is told to load."""
    negated: bool = False
    """It wants some tool to fail."""


def reach(
    command: str, folder: str, tree: ProjectFiles, *, examined: bool = False, root: str = ""
) -> CheckFootprint:
    """`root` is the absolute path by which the command may name the tree."""
    walk = _Walk(tree, root, thorough=False)
    walk.script(Script(command), folder, ShellCommand(piped=examined, examined=examined))
    return walk.found


def follow(command: str, folder: str, tree: ProjectFiles, *, root: str = "") -> Script:
    """All that a command starts: the subjects of a check too, and what it runs in containers."""
    _Walk(tree, root, thorough=True).script(script := Script(command), folder, ShellCommand())
    return script


class _Walk:
    def __init__(self, tree: ProjectFiles, root: str, thorough: bool) -> None:
        self.tree, self.found, self._root, self._thorough = tree, CheckFootprint(), root, thorough
        self._seen: dict[tuple[str, str], dict[int, ScriptCall]] = {}
        self._depth = 0
        self._call, self._text = ScriptCall((), "", ShellCommand()), ""
        """The call that is being followed, and the script that it is in."""

    def script(self, script: Script, folder: str, caller: ShellCommand, beside: str = "") -> None:
        (outer := self._call).scripts.append(script)
        if (script.text, folder) in self._seen or len(self._seen) > 500 or self._depth > 50:
            script.calls = self._seen.get((script.text, folder), {})
            return
        self._seen[script.text, folder] = script.calls
        self._depth += 1
        folders = FolderTracker(folder, beside, self._root)
        for command in shell.commands(script.text):
            self.found.negated |= command.negated
            words, around = wrappers.unwrapped(
                shell.spelt_out(command, script.text) if self._thorough else list(command.words)
            )
            self.found.tools |= around & settings.FOLLOWED_TOOLS
            folder = folders.at(command.scope)
            self._call = script.calls[command.at] = ScriptCall(tuple(words), folder, command)
            self._text = script.text
            if words and not folders.moved(words, command.scope):
                piped, examined = command.piped or caller.piped, command.examined or caller.examined
                self._command(words, replace(command, piped=piped, examined=examined), folder, beside)
        self._call, self._depth = outer, self._depth - 1

    def _command(self, words: list[str], command: ShellCommand, folder: str, beside: str) -> None:
        name, arguments = posixpath.basename(words[0]), words[1:]
        if "/" in words[0] and self._executes(words[0], arguments, command, folder, beside):
            return
        if name in ("make", "gmake"):
            self._make(arguments, command, folder)
        elif name in (*_PACKAGE_MANAGERS, "run-s", "run-p", "npm-run-all"):
            self._package_script(name, arguments, command, folder)
        elif self._thorough and (inner := wrappers.carried(words)):
            self.script(Script(inner), folder, command, beside)
        elif name in SHELLS or _INTERPRETER.fullmatch(name):
            self._interpreter(name, arguments, command, folder, beside)
        else:
            self._tool(name, arguments, command, folder, beside)

    def _tool(self, name: str, arguments: list[str], command: ShellCommand, folder: str, beside: str) -> None:
        name = _ALIASES.get(name, name)
        self._call.tool = (name, *arguments)
        if name not in settings.FOLLOWED_TOOLS:
            return
        self.found.tools.add(name)
        if command.piped:
            self.found.piped.add(name)
        tool = TOOLS_BY_NAME[name]
        for flag, plugin in tool.plugin_flags.items():
            if any(word.startswith(flag) for word in arguments):
                self.found.tools.add(plugin)
        if arguments and arguments[0] in tool.interpreter_subcommands:
            interpreter = tool.interpreter_subcommands[arguments[0]]
            self._interpreter(interpreter, arguments[1:], command, folder, beside)
        self._named_settings(arguments, folder)

    def _named_settings(self, arguments: list[str], folder: str) -> None:
        for word, following in zip(arguments, [*arguments[1:], ""], strict=False):
            if (flag := _CONFIG_FLAG.fullmatch(word)) and (
                path := self._join(folder, flag[1] or following)
            ) in self.tree:
                # A shared file such as pyproject.toml counts only for the tool's own part.
                known = list(settings.parts(path, self.found.tools))
                self.found.parts |= {(path, keys) for keys in known or [()]}

    def _interpreter(
        self, name: str, arguments: list[str], command: ShellCommand, folder: str, beside: str
    ) -> None:
        for index, word in enumerate(arguments):
            rest = arguments[index + 1 :]
            options = " ".join(arguments[: index + 1]) if name in SHELLS else None
            if options and re.fullmatch(r"-[a-z]*c", word) and rest:
                return self.script(Script(rest[0], "", tuple(rest[2:]), options), folder, command, beside)
            if word == "-m" and rest:
                module = rest[0].replace(".", "/")
                for path in (f"{module}.py", f"{module}/__main__.py"):
                    if any(
                        self._executes(root + path, rest[1:], command, folder, "") for root in ("", "src/")
                    ):
                        return None
                return self._tool(rest[0], rest[1:], command, folder, beside)
            # After these, a file is input and not a program.
            if word in (("-n",) if name in SHELLS else ("-c", "-e", "--check", "--test", "--eval", "test")):
                return self._named_settings(rest, folder)
            if not word.startswith("-") and self._executes(word, rest, command, folder, beside, options):
                # After `--require` and its kin, the program is yet to come.
                flag = _CONFIG_FLAG.fullmatch(arguments[index - 1]) if index else None
                if not flag or flag[1]:
                    return None
            elif tool := re.search(r"node_modules/(?:\.bin/|.*/)([\w-]+)(?:\.[cm]?js)?$", word):
                return self._tool(tool[1], rest, command, folder, beside)
        if name in SHELLS and command.here_document:
            self.script(Script(command.here_document, options=" ".join(arguments)), folder, command, beside)
        return None

    def _executes(
        self,
        word: str,
        rest: list[str],
        command: ShellCommand,
        folder: str,
        beside: str,
        options: str | None = None,
    ) -> bool:
        """Note a file of the tree that is run, and follow it if it is a shell script.

        `options` are those of the shell that was given the file, if one was.
        """
        # In `"$(dirname "$0")/lint.sh"` only the end is known.
        known = re.sub(r".*[$)}][^/]*/", "", word)
        places = [folder] if known == word else [beside, folder, ""]
        path = next((path for place in places if (path := self._join(place, known)) in self.tree), None)
        if path is None:
            return False
        self._call.program = path
        if self._thorough or not command.examined or _NAMED_AS_CHECK.search(path):
            self.found.parts.add((path, ()))
            text = self.tree.text(path)
            shebang = re.match(r"#!.*\b(?:ba|da|z|k)?sh\b(.*)", text)
            if options or shebang or path.endswith(".sh"):
                flags = f"{options or ''} {shebang[1] if shebang else ''}"
                taker = self._text if self._call.words[0] in ("source", ".") else ""
                script = Script(text, path, tuple(rest), flags, is_file=True, sourced_by=taker)
                self.script(script, folder, replace(command, examined=False), posixpath.dirname(path))
        return True

    def _make(self, arguments: list[str], command: ShellCommand, folder: str) -> None:
        options, targets = _options(arguments, ("-C", "--directory", "-f", "--file", "-j"))
        folder = self._join(folder, options.get("-C") or options.get("--directory") or "")
        chosen = options.get("-f") or options.get("--file")
        paths = [self._join(folder, name) for name in ([chosen] if chosen else make.NAMES)]
        for path in paths:
            included = (self._join(folder, name) for name in make.includes(self.tree.text(path)))
            paths += [other for other in dict.fromkeys(included) if other not in paths]
        self.found.parts |= {(path, ()) for path in paths}
        makefile = make.parse("\n".join(map(self.tree.text, paths)))
        self._call.targets = [target for target in targets if "=" not in target]
        origin = next((path for path in paths if path in self.tree), "")
        flags = " ".join(makefile.variables.get(name, "") for name in ("SHELL", ".SHELLFLAGS"))
        lenient = bool({"-i", "--ignore-errors"} & options.keys())
        for line, forgiven in makefile.lines(self._call.targets):
            self.script(Script(line, origin, options=flags, forgiven=forgiven or lenient), folder, command)

    def _package_script(self, name: str, arguments: list[str], command: ShellCommand, folder: str) -> None:
        options, names = _options(
            arguments, ("--prefix", "-C", "--dir", "--cwd", "-w", "--workspace", "--filter")
        )
        folder = self._join(
            folder, next((options[o] for o in ("--prefix", "-C", "--dir", "--cwd") if o in options), "")
        )
        if name in _PACKAGE_MANAGERS:
            names = (names[1:] if names[:1] in (["run"], ["run-script"]) else names)[:1]
        while folder.strip("/") and f"{folder}/package.json" not in self.tree:
            folder = posixpath.dirname(folder)
        manifests = [self._join(folder, "package.json")]
        if {"-w", "--workspace", "--workspaces", "-ws", "-r", "--recursive", "--filter"} & options.keys():
            manifests = [path for path in self.tree.blobs if posixpath.basename(path) == "package.json"]
        self.found.tools.add("npm")
        self._call.targets = names
        passed = (
            "".join(f" {shlex.quote(word)}" for word in arguments[arguments.index("--") + 1 :])
            if "--" in arguments
            else ""
        )
        for manifest in manifests:
            scripts = settings.part(manifest, self.tree.text(manifest), ("scripts",))
            scripts = scripts if isinstance(scripts, dict) else {}
            for script in (
                stage + ("test" if n == "t" else n) for n in names for stage in ("pre", "", "post")
            ):
                self.found.parts.add((manifest, ("scripts", script)))
                for key, text in scripts.items():
                    if fnmatchcase(key, "*".join(map(glob.escape, script.split("*")))):
                        whole = f"{text}{passed if self._thorough and key in names else ''}"
                        self.script(Script(whole, manifest), posixpath.dirname(manifest), command)
            if names and names[0] not in scripts:
                # yarn and pnpm also run a package's program by its name.
                self._tool(names[0], arguments[arguments.index(names[0]) + 1 :], command, folder, "")

    def _join(self, folder: str, path: str) -> str:
        return join(folder, path, self._root)


def _options(arguments: list[str], valued: tuple[str, ...]) -> tuple[dict[str, str], list[str]]:
    options: dict[str, str] = {}
    others: list[str] = []
    pending = arguments[: arguments.index("--")] if "--" in arguments else arguments[:]
    while pending:
        word = pending.pop(0)
        if not word.startswith("-"):
            others.append(word)
        elif word in valued and pending and (word != "-j" or pending[0].isdigit()):
            options[word] = pending.pop(0)
        else:
            name, _, value = word.partition("=")
            options[name] = value
    return options, others
