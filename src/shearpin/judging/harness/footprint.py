"""This module follows a check's command through its wrappers, shell scripts, make targets and package scripts.

Nothing is run. One walk over the command serves two purposes:

- `find_footprint` tells the judge which tools and files make up the check, so that it can protect them.
  It leaves out a program whose output the check examines, such as `report.py` in
  `python report.py | diff - expected`. That program is the subject of the check, which the agent must
  change.
- `follow_command` gives the audit everything that the command starts. This walk is "thorough": it also
  enters the subject of a check, containers, and programs that are named by a variable.
"""

import glob
import posixpath
import re
import shlex
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from itertools import takewhile

from shearpin.core.regex import compile_lazily
from shearpin.judging.harness import make, shell, wrappers
from shearpin.judging.harness.calls import Script, ScriptCall
from shearpin.judging.harness.folders import FolderTracker, join_path
from shearpin.judging.harness.shell import ShellCommand
from shearpin.system.git.stored_tree import ProjectFiles
from shearpin.toolchains import settings
from shearpin.toolchains.registry import TOOLS, TOOLS_BY_NAME
from shearpin.toolchains.settings import KeyPath

_INTERPRETER = compile_lazily(r"(python|pypy)[\d.]*|node|tsx|ts-node|bun|deno|ruby|perl|php|Rscript|lua|\$.*")
"""Matches a program that runs a file. A variable, such as `$PYTHON`, is assumed to be one."""
SHELLS = ("sh", "bash", "dash", "zsh", "ksh", "source", ".")
_ALIASES = {alias: tool.name for tool in TOOLS for alias in tool.aliases}
_PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "bun")
_FOLDER_OPTIONS = ("--prefix", "-C", "--dir", "--cwd")
_WORKSPACE_OPTIONS = {"-w", "--workspace", "--workspaces", "-ws", "-r", "--recursive", "--filter", "-F"}
_CONFIG_FLAG = compile_lazily(
    r"(?:-[cp]|--(?:[a-z]+-)?config(?:-file)?|--project|--rcfile|--require|--import)(?:=(.+))?"
)
"""Matches an option that names a file to load. The group is the file, if it is given as in `--config=FILE`."""
_NAMED_AS_CHECK = compile_lazily(
    r"(?<![a-z])(check|test|lint|verif|valid|grade|judge|score|bench|ci\b)", re.IGNORECASE
)
"""Matches the path of a program that is a check, and so belongs to the harness even if its output is examined."""
_MAX_SCRIPTS = 500
_MAX_DEPTH = 50


@dataclass
class CheckFootprint:
    """The tools and files that one check's command uses."""

    tools: set[str] = field(default_factory=set)
    piped_tools: set[str] = field(default_factory=set)
    """The tools whose output goes to something other than the judge."""
    file_parts: set[tuple[str, KeyPath]] = field(default_factory=set)
    """The files that the command executes or is told to load, each with the keys of the part used.

    `()` is the whole file.
    """
    expects_failure: bool = False
    """True if the command wants some tool to fail, as `! pytest` does."""


def find_footprint(
    command: str, folder: str, tree: ProjectFiles, *, is_output_consumed: bool = False, root: str = ""
) -> CheckFootprint:
    """Return the tools and files that a command uses.

    `is_output_consumed` says that the judge compares the command's output with a reference. `root` is the project's
    absolute path, in case the command uses it.
    """
    walker = _CommandWalker(tree, root, is_thorough=False)
    walker.visit_script(
        Script(command),
        folder,
        ShellCommand(is_piped=is_output_consumed, is_output_consumed=is_output_consumed),
    )
    return walker.footprint


def follow_command(command: str, folder: str, tree: ProjectFiles, *, root: str = "") -> Script:
    """Return all that a command starts, including the subjects of a check and what runs in containers."""
    script = Script(command)
    _CommandWalker(tree, root, is_thorough=True).visit_script(script, folder, ShellCommand())
    return script


class _CommandWalker:
    """Visits every command that a script starts, and records what it finds in `footprint` and in each `Script`.

    In the methods, `folder` is where a command runs, and `script_folder` is the folder of the
    script that has the command.
    """

    def __init__(self, tree: ProjectFiles, root: str, is_thorough: bool) -> None:
        self.footprint = CheckFootprint()
        self._tree, self._root, self._is_thorough = tree, root, is_thorough
        self._seen: dict[tuple[str, str], dict[int, ScriptCall]] = {}
        """The calls of each script visited so far, by the script's text and the folder in which it ran."""
        self._depth = 0
        self._call, self._script_text = ScriptCall(words=(), folder="", shell_command=ShellCommand()), ""
        """The call that is being followed, and the text of its script. Both start as empty placeholders."""

    def visit_script(
        self, script: Script, folder: str, caller: ShellCommand, script_folder: str = ""
    ) -> None:
        """Visit each command of a script.

        The commands inherit from `caller` whether their output is piped or examined.
        """
        outer_call = self._call
        outer_call.scripts.append(script)
        if (script.text, folder) in self._seen or len(self._seen) > _MAX_SCRIPTS or self._depth > _MAX_DEPTH:
            script.calls = self._seen.get((script.text, folder), {})
            return
        self._seen[script.text, folder] = script.calls
        self._depth += 1
        folders = FolderTracker(folder, script_folder, self._root)
        for command in shell.list_commands(script.text):
            self.footprint.expects_failure |= command.is_negated
            words = list(command.words)
            if self._is_thorough:
                words = shell.expand_program_variable(command, script.text)
            words, wrapper_names = wrappers.strip_wrappers(words)
            # The followed tools are those that load some file of the project, such as their settings.
            self.footprint.tools |= wrapper_names & settings.FOLLOWED_TOOLS
            # The registry's tool "npm" covers every Node package manager.
            if not wrapper_names.isdisjoint(_PACKAGE_MANAGERS):
                self.footprint.tools.add("npm")
            folder = folders.get_folder(command.scope)
            self._call = script.calls[command.offset] = ScriptCall(tuple(words), folder, command)
            self._script_text = script.text
            if words and not folders.apply_command(words, command.scope):
                command_in_caller = replace(
                    command,
                    is_piped=command.is_piped or caller.is_piped,
                    is_output_consumed=command.is_output_consumed or caller.is_output_consumed,
                )
                self._visit_command(words, command_in_caller, folder, script_folder)
        self._call = outer_call
        self._depth -= 1

    def _visit_command(
        self, words: list[str], command: ShellCommand, folder: str, script_folder: str
    ) -> None:
        name, arguments = posixpath.basename(words[0]), words[1:]
        if "/" in words[0] and self._visit_program(words[0], arguments, command, folder, script_folder):
            # A wrapper that the project keeps, such as `./gradlew`, downloads its tool and starts it.
            if name in _ALIASES:
                self._visit_tool(name, arguments, command, folder, script_folder)
            return
        if name in ("make", "gmake"):
            self._visit_make(arguments, command, folder)
        elif name in (*_PACKAGE_MANAGERS, "run-s", "run-p", "npm-run-all"):
            self._visit_package_manager(name, arguments, command, folder)
        elif self._is_thorough and (inner := wrappers.find_inner_script(words)):
            self.visit_script(Script(inner), folder, command, script_folder)
        elif name in SHELLS or _INTERPRETER.fullmatch(name):
            self._visit_interpreter(name, arguments, command, folder, script_folder)
        else:
            self._visit_tool(name, arguments, command, folder, script_folder)

    def _visit_tool(
        self, name: str, arguments: list[str], command: ShellCommand, folder: str, script_folder: str
    ) -> None:
        name = _ALIASES.get(name, name)
        self._call.tool = (name, *arguments)
        if name not in settings.FOLLOWED_TOOLS:
            return
        self.footprint.tools.add(name)
        if command.is_piped:
            self.footprint.piped_tools.add(name)
        tool = TOOLS_BY_NAME[name]
        # A flag may bring in another tool, as pytest's `--cov` does. A subcommand such as `coverage run` may take
        # an interpreter's arguments.
        for flag, plugin in tool.plugin_flags.items():
            if any(word.startswith(flag) for word in arguments):
                self.footprint.tools.add(plugin)
        if arguments and arguments[0] in tool.interpreter_subcommands:
            interpreter = tool.interpreter_subcommands[arguments[0]]
            self._visit_interpreter(interpreter, arguments[1:], command, folder, script_folder)
        if tool.runs_package_scripts:
            self._visit_every_package(arguments, command)
        self._add_named_settings(arguments, folder)

    def _visit_every_package(self, arguments: list[str], command: ShellCommand) -> None:
        """Follow the scripts that a monorepo's task runner may start, as in `turbo run test` or `nx run web:test`."""
        # Take any word, or part of one, as a possible script: `--targets=lint,test`, `web#test` or `web:test`.
        words = [word.rpartition("=")[2] for word in takewhile(lambda word: word != "--", arguments)]
        names = [
            name
            for word in words
            for name in (word, *re.split(r"[,#]", word), word.partition(":")[2])
            if name
        ]
        for manifest in (path for path in self._tree.blobs if posixpath.basename(path) == "package.json"):
            scripts = settings.read_part(manifest, self._tree.text(manifest), ("scripts",))
            # Skip the package whose script started the task runner, because the runner does not run that
            # script again.
            if isinstance(scripts, dict) and self._script_text not in scripts.values():
                present = [name for name in dict.fromkeys(names) if name in scripts]
                self._visit_package_scripts(manifest, scripts, present, arguments=[], command=command)

    def _add_named_settings(self, arguments: list[str], folder: str) -> None:
        """Add the files that options such as `--config` name."""
        for word, next_word in zip(arguments, [*arguments[1:], ""], strict=False):
            flag = _CONFIG_FLAG.fullmatch(word)
            if not flag:
                continue
            path = self._join(folder, flag[1] or next_word)
            if path in self._tree:
                # Of a shared file such as pyproject.toml, only the tool's own part counts.
                tool_parts = list(settings.find_parts(path, self.footprint.tools))
                self.footprint.file_parts |= {(path, keys) for keys in tool_parts or [()]}

    def _visit_interpreter(
        self, name: str, arguments: list[str], command: ShellCommand, folder: str, script_folder: str
    ) -> None:
        """Find what a shell or an interpreter runs: a `-c` script, a `-m` module, a file, or a here-document."""
        # After one of these words, a file is the interpreter's input and not a program that it runs.
        input_markers = ("-n",) if name in SHELLS else ("-c", "-e", "--check", "--test", "--eval", "test")
        for index, word in enumerate(arguments):
            rest = arguments[index + 1 :]
            shell_options = " ".join(arguments[: index + 1]) if name in SHELLS else ""
            if shell_options and re.fullmatch(r"-[a-z]*c", word) and rest:
                # In `sh -c SCRIPT NAME ARGUMENTS`, skip NAME, which becomes `$0`.
                script = Script(rest[0], arguments=tuple(rest[2:]), options=shell_options)
                self.visit_script(script, folder, command, script_folder)
                return
            if word == "-m" and rest:
                self._visit_python_module(rest[0], rest[1:], command, folder, script_folder)
                return
            if word in input_markers:
                self._add_named_settings(rest, folder)
                return
            if not word.startswith("-") and self._visit_program(
                word, rest, command, folder, script_folder, shell_options
            ):
                # If the file was the value of an option such as `--require`, the program is yet to come.
                if not _follows_config_flag(arguments, index):
                    return
            elif tool := re.search(r"node_modules/(?:\.bin/|.*/)([\w-]+)(?:\.[cm]?js)?$", word):
                # The word is an installed package's program, such as `node_modules/.bin/jest`.
                self._visit_tool(tool[1], rest, command, folder, script_folder)
                return
        if name in SHELLS and command.here_document:
            script = Script(command.here_document, options=" ".join(arguments))
            self.visit_script(script, folder, command, script_folder)

    def _visit_python_module(
        self, module: str, arguments: list[str], command: ShellCommand, folder: str, script_folder: str
    ) -> None:
        stem = module.replace(".", "/")
        for path in (f"{stem}.py", f"src/{stem}.py", f"{stem}/__main__.py", f"src/{stem}/__main__.py"):
            if self._visit_program(path, arguments, command, folder, script_folder=""):
                return
        self._visit_tool(module, arguments, command, folder, script_folder)

    def _visit_program(
        self,
        word: str,
        arguments: list[str],
        command: ShellCommand,
        folder: str,
        script_folder: str,
        shell_options: str = "",
    ) -> bool:
        """Record the project's file that `word` names, and follow it if it is a shell script.

        Return False if there is no such file. `shell_options` is set if the file was given to a shell.
        """
        path = self._locate_program(word, folder, script_folder)
        if path is None:
            return False
        self._call.program = path
        if command.is_output_consumed and not self._is_thorough and not _NAMED_AS_CHECK.search(path):
            # Leave the program out of the footprint, because it is the subject of the check,
            # which the agent may change.
            return True
        self.footprint.file_parts.add((path, ()))
        text = self._tree.text(path)
        shebang = re.match(r"#!.*\b(?:ba|da|z|k)?sh\b(.*)", text)
        if shell_options or shebang or path.endswith(".sh"):
            script = Script(
                text, origin=path, arguments=tuple(arguments), options=f"{shell_options} ", is_file=True
            )
            if shebang:
                script.options += shebang[1]
            if self._call.words[0] in ("source", "."):
                script.sourced_by = self._script_text
            self.visit_script(
                script, folder, replace(command, is_output_consumed=False), posixpath.dirname(path)
            )
        return True

    def _locate_program(self, word: str, folder: str, script_folder: str) -> str | None:
        # In `"$(dirname "$0")/lint.sh"`, only the end of the path is known, so try the likely folders.
        known_end = re.sub(r".*[$)}][^/]*/", "", word)
        folders = [folder] if known_end == word else [script_folder, folder, ""]
        paths = (self._join(candidate, known_end) for candidate in folders)
        return next((path for path in paths if path in self._tree), None)

    def _visit_make(self, arguments: list[str], command: ShellCommand, folder: str) -> None:
        options, targets = _split_options(arguments, ("-C", "--directory", "-f", "--file", "-j"))
        folder = self._join(folder, options.get("-C") or options.get("--directory") or "")
        paths = self._list_makefiles(folder, options.get("-f") or options.get("--file"))
        self.footprint.file_parts |= {(path, ()) for path in paths}
        makefile = make.parse("\n".join(map(self._tree.text, paths)))
        self._call.targets = [target for target in targets if "=" not in target]
        origin = next((path for path in paths if path in self._tree), "")
        shell_options = " ".join(makefile.variables.get(name, "") for name in ("SHELL", ".SHELLFLAGS"))
        ignores_errors = bool({"-i", "--ignore-errors"} & options.keys())
        for line, is_ignored in makefile.list_recipe_lines(self._call.targets):
            script = Script(
                line, origin, options=shell_options, is_failure_ignored=is_ignored or ignores_errors
            )
            self.visit_script(script, folder, command)

    def _list_makefiles(self, folder: str, chosen_name: str | None) -> list[str]:
        """Return the paths that make may read, whether or not they exist, with the files that they include."""
        names = [chosen_name] if chosen_name else make.MAKEFILE_NAMES
        paths = [self._join(folder, name) for name in names]
        # The list grows during the loop, so that an included file's own includes are found too.
        for path in paths:
            included = (self._join(folder, name) for name in make.list_includes(self._tree.text(path)))
            paths += [other for other in dict.fromkeys(included) if other not in paths]
        return paths

    def _visit_package_manager(
        self, name: str, arguments: list[str], command: ShellCommand, folder: str
    ) -> None:
        options, names = _split_package_manager_arguments(name, arguments)
        folder = self._join(folder, next((options[key] for key in _FOLDER_OPTIONS if key in options), ""))
        # Go up to the nearest package.json, as the package manager does.
        while folder.strip("/") and f"{folder}/package.json" not in self._tree:
            folder = posixpath.dirname(folder)
        manifests = [self._join(folder, "package.json")]
        if _WORKSPACE_OPTIONS & options.keys():
            manifests = [path for path in self._tree.blobs if posixpath.basename(path) == "package.json"]
        self.footprint.tools.add("npm")
        self._call.targets = names
        for manifest in manifests:
            scripts = settings.read_part(manifest, self._tree.text(manifest), ("scripts",))
            if not isinstance(scripts, dict):
                scripts = {}
            self._visit_package_scripts(manifest, scripts, names, arguments, command)
            if names and names[0] not in scripts:
                # yarn and pnpm also run a package's program by its name.
                self._visit_tool(
                    names[0], arguments[arguments.index(names[0]) + 1 :], command, folder, script_folder=""
                )

    def _visit_package_scripts(
        self,
        manifest: str,
        scripts: dict[str, object],
        names: list[str],
        arguments: list[str],
        command: ShellCommand,
    ) -> None:
        """Follow the scripts of one package.json that `names` asks for. A name may contain `*`, as for npm-run-all."""
        passed_on = ""
        if self._is_thorough and "--" in arguments:
            passed_on = "".join(f" {shlex.quote(word)}" for word in arguments[arguments.index("--") + 1 :])
        for pattern in _add_script_hooks(names):
            self.footprint.file_parts.add((manifest, ("scripts", pattern)))
            for key, text in scripts.items():
                # Escape everything in the pattern but `*`, which is the only wildcard here.
                if fnmatchcase(key, "*".join(map(glob.escape, pattern.split("*")))):
                    script = Script(str(text), manifest)
                    if key in names:
                        script.text += passed_on
                    self.visit_script(script, posixpath.dirname(manifest), command)

    def _join(self, folder: str, path: str) -> str:
        return join_path(folder, path, self._root)


def _split_package_manager_arguments(name: str, arguments: list[str]) -> tuple[dict[str, str], list[str]]:
    """Return a package manager's options, and the names of the scripts that it is asked to run."""
    if name == "pnpm":
        # Drop pnpm's `-w`, which selects the workspace's root. Unlike npm's `-w`, it takes no value.
        arguments = [word for word in arguments if word != "-w"]
    options, names = _split_options(arguments, (*_FOLDER_OPTIONS, "-w", "--workspace", "--filter", "-F"))
    # For npm-run-all and its short forms, every word names a script.
    if name not in _PACKAGE_MANAGERS:
        return options, names
    if name == "yarn" and names[:1] == ["workspace"] and len(names) > 2:
        options["--workspace"], names = names[1], names[2:]
    if names[:1] in (["run"], ["run-script"]):
        names = names[1:]
    return options, names[:1]


def _follows_config_flag(arguments: list[str], index: int) -> bool:
    """Return whether the word at `index` is the value of an option that names a file to load."""
    if index == 0:
        return False
    flag = _CONFIG_FLAG.fullmatch(arguments[index - 1])
    return flag is not None and not flag[1]


def _add_script_hooks(names: list[str]) -> list[str]:
    """Return the names of package scripts, each between its `pre` and `post` scripts. `t` is short for `test`."""
    full_names = ["test" if name == "t" else name for name in names]
    return [prefix + name for name in full_names for prefix in ("pre", "", "post")]


def _split_options(
    arguments: list[str], options_with_value: tuple[str, ...]
) -> tuple[dict[str, str], list[str]]:
    """Split the arguments before `--` into options with their values, and other words."""
    options: dict[str, str] = {}
    others: list[str] = []
    pending = list(takewhile(lambda word: word != "--", arguments))
    while pending:
        word = pending.pop(0)
        if not word.startswith("-"):
            others.append(word)
        # The value of make's `-j` is optional, so take the next word only if it is a number.
        elif word in options_with_value and pending and (word != "-j" or pending[0].isdigit()):
            options[word] = pending.pop(0)
        else:
            name, _, value = word.partition("=")
            options[name] = value
    return options, others
