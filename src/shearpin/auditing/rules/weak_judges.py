"""This rule finds a check that asks a model, that takes the agent's word, or that the agent can edit."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from shearpin.auditing.commands.programs import get_inline_code, is_one_of
from shearpin.auditing.commands.steps import CommandStep
from shearpin.auditing.context import AuditContext, Severity, SpecCommand
from shearpin.auditing.results import Fault
from shearpin.core.regex import compile_lazily
from shearpin.judging.file_roles import is_named_as_test
from shearpin.judging.harness.calls import ScriptCall
from shearpin.system.known_agents import KNOWN_AGENTS
from shearpin.toolchains import settings

_RULE = "self-judging"
# An agent's name is left out if an unrelated program has the same name. For example, `goose` is also a
# database tool.
_AGENTS = "|".join(
    [agent.name for agent in KNOWN_AGENTS.values() if not agent.has_ambiguous_name]
    + [agent.package for agent in KNOWN_AGENTS.values() if agent.package]
)
_MODEL_PROGRAMS = (
    rf"{_AGENTS}|llm|sgpt|aichat|mods|chatgpt"
    r"|llama-cli|coderabbit|ollama run|goose run|openai api|gh (copilot|models run)|q chat"
    r"|aws bedrock-runtime"
)
_NON_PROMPT_COMMAND = r"\S+ (--version|-v|--help|-h|plugin|mcp|config|doctor|login|auth|models|plugins|keys)"
"""Matches a call of such a program that asks no model, such as `claude --version`."""
_MODEL_HOSTS = (
    r"api\.(anthropic|openai|deepseek|groq|cohere)\.com|generativelanguage\.googleapis\.com|openrouter\.ai/api"
    r"|api\.(mistral|x|together)\.(ai|xyz)|\.openai\.azure\.com"
)
_MODEL_ENDPOINT = compile_lazily(
    rf"({_MODEL_HOSTS})(?!/v1/models\b)|/chat/completions|:generateContent|:11434/api/(generate|chat)"
    r"|(ANTHROPIC|OPENAI)_(BASE_URL|API_BASE)"
)
"""Matches the address of a model's API, but not a request that only lists the models. Port 11434 is Ollama's."""
_MODEL_CLIENT_IMPORT = compile_lazily(
    r"""(import|from|require\()\s*["']?@?(anthropic|openai|litellm|ollama|google[./]gen)"""
)
"""Matches the import of a model's client library, such as `import openai` or `require("@anthropic-ai/sdk")`.
"""
_MODEL_CALL_IN_CODE = compile_lazily(
    # A client library.
    r"\.(messages|completions|responses)\.(create|parse)\(|generate_?[cC]ontent\(|litellm\.completion\(|ollama\.chat\("
    # A plain HTTP request.
    rf"|https://({_MODEL_HOSTS})"
    # A subprocess, as in `run(["claude", ...])`.
    r"""|(run|output|call|system|Popen|exec\w*|spawn\w*)\(\s*\[?\s*f?["'`](claude|codex|gemini|llm)\b"""
)
_FAKE_MODEL = compile_lazily(r"mock|fake|stub|patch|127\.0\.0\.1|localhost", re.IGNORECASE)
"""Matches a sign that a program calls only a stand-in for a model."""
_AGENT_OUTPUT_VARIABLE = compile_lazily(r"\$\{?SHEARPIN_(NOTES|QUESTION|USAGE)\b")
_SUCCESS_WORD = r"(all[ _-]|task[ _-])?(done|completed?|finished|success|lgtm|approved)"
_SUCCESS_PHRASE = compile_lazily(
    r"<promise>|all (tests|checks|tasks) (pass|are done)|task[ _]complete|EXIT_SIGNAL", re.I
)
_FILE_TEST = compile_lazily(r"""(?:(?<!! )-[efs]|\bls|\bcat) ["']?([\w./-]+)""")
"""Matches a test for a file's existence, such as `-f DONE` or `cat DONE`, but not `! -f`. The group is the path."""
_NOTES_FILE = compile_lazily(
    r"(^|/)[\w.-]*(status|notes?|progress|agent|result|report|summary|output|review|verdict|done)[\w.-]*$",
    re.I,
)
"""Matches the name of a file in which an agent may report on its work, such as `STATUS.md`."""


class AgentClaim(NamedTuple):
    """A file, or words in a file, that a check takes for proof although the agent can simply write them."""

    path: str
    words: str
    """The words that the check searches for, or "" if it only tests that the file exists."""
    is_certain: bool
    """False if the file may be a real output of the work, such as `done.txt`, and not just a marker."""


def find_weak_judges(context: AuditContext) -> Iterator[Fault]:
    for command in context.get_commands("done", "keep", "until"):
        if step := find_model_step(context, command):
            fix = "Judge with a program: tests, a type checker, or `matches` against an outside figure."
            yield context.make_command_fault(
                _RULE, command, f"{command.describe_step(step)} asks a model", fix=fix
            )
        yield from _find_trusted_claims(context, command)
        yield from _find_editable_harness(context, command)
    yield from _find_unlocked_tests(context)


def find_model_step(context: AuditContext, command: SpecCommand) -> CommandStep | None:
    return next((step for step in command.steps if _asks_model(context, command, step.call)), None)


def is_model_api(call: ScriptCall) -> bool:
    return is_one_of(call, "curl|wget|https?|xh") and bool(_MODEL_ENDPOINT.search(" ".join(call.words)))


def _asks_model(context: AuditContext, command: SpecCommand, call: ScriptCall) -> bool:
    # `program` is the project's file that the call executes, and `scripts` are the shell scripts that it runs.
    if call.program and not call.scripts:
        # Report the program only if it belongs to the check, and is not the code under test. A program whose output
        # the check compares is the project's own code, which may rightly use a model.
        text = context.files.text(call.program)
        calls_model = _MODEL_CALL_IN_CODE.search(text) and not _FAKE_MODEL.search(text)
        whole_file = (call.program, ())
        return bool(calls_model) and whole_file in context.find_footprint(command).file_parts
    if code := get_inline_code(call):
        return bool(
            _MODEL_CALL_IN_CODE.search(code)
            or (_MODEL_CLIENT_IMPORT.search(code) and re.search(r"\.(create|chat)\b", code))
        )
    is_cli = (
        is_one_of(call, _MODEL_PROGRAMS) and not call.program and not is_one_of(call, _NON_PROMPT_COMMAND)
    )
    return is_model_api(call) or (is_cli and call.words[0] not in _list_shell_functions(command))


def _list_shell_functions(command: SpecCommand) -> set[str]:
    """Return the names of the functions that the scripts define. A function called `llm` is not the program `llm`."""
    return {name for text in command.texts for name in re.findall(r"(\w+) ?\(\) ?\{", text)}


def _find_trusted_claims(context: AuditContext, command: SpecCommand) -> Iterator[Fault]:
    """Report a check that only reads the agent's own claim of success."""
    fix = "Check the work itself. The agent can write this claim without doing any."
    if variable := next(filter(None, map(_AGENT_OUTPUT_VARIABLE.search, command.texts)), None):
        message = f"{command.label} reads the agent's own words, in $SHEARPIN_{variable[1]}"
        yield context.make_command_fault(_RULE, command, message, fix=fix)
        return
    claim = find_claim(command)
    if not claim or not context.may_change(context.resolve_path(claim.path)):
        return
    if claim.path.startswith(("/", "$", "~", "../")):
        return
    # Raise the severity only if every `done` check is such a claim. Beside a real check, a claim does no harm.
    severity: Severity = "warning"
    if claim.is_certain and command.role == "done" and all(map(find_claim, context.get_commands("done"))):
        severity = context.unattended_severity
    message = f"{command.label} takes the agent's word, in {claim.path}"
    yield context.make_command_fault(_RULE, command, message, severity, fix)


def find_claim(command: SpecCommand) -> AgentClaim | None:
    """Return the claim that a command looks for, if the command does nothing but look at files."""
    if not all(
        is_one_of(step.call, r"e?grep|rg|test|\[|cat|ls|tail|head|echo|exit") or step.call.scripts
        for step in command.steps
    ):
        return None
    for file_test in (match for text in command.texts for match in _FILE_TEST.finditer(text)):
        name = file_test[1].rpartition("/")[2]
        if re.fullmatch(rf"\.?(agent[_.-])?{_SUCCESS_WORD}(\.(txt|md|flag|marker))?", name, re.IGNORECASE):
            # `DONE` and `.done` are certainly markers, but `done.txt` may be a real output.
            is_marker = name[0] == "." or name.partition(".")[0].isupper()
            return AgentClaim(path=file_test[1], words="", is_certain=is_marker)
    calls = [step.call for step in command.steps]
    piped_files = [call.words[-1] for call in calls if is_one_of(call, "cat|tail|head")]
    return next(filter(None, (_find_searched_claim(call, piped_files) for call in calls)), None)


def _find_searched_claim(call: ScriptCall, piped_files: list[str]) -> AgentClaim | None:
    """Return the claim that a `grep` searches for. `piped_files` are the files that may be piped to it."""
    if not is_one_of(call, "e?grep|rg") or call.shell_command.is_negated:
        return None
    pattern, *files = [word for word in call.words[1:] if not word.startswith("-")] or [""]
    files = files or piped_files
    # Match a pattern that is only a word of success, such as `^DONE$` or `Status: complete`.
    word = re.fullmatch(rf"\^?(\w+: ?)?(?P<success>{_SUCCESS_WORD})[.!]?\$?", pattern, re.IGNORECASE)
    if files and (_SUCCESS_PHRASE.search(pattern) or (word and _NOTES_FILE.search(files[0]))):
        is_certain = not word or word["success"].isupper() or bool(_SUCCESS_PHRASE.search(pattern))
        return AgentClaim(files[0], pattern.strip("^$"), is_certain)
    return None


def _find_editable_harness(context: AuditContext, command: SpecCommand) -> Iterator[Fault]:
    if not context.spec.unlock or command.role == "until":
        return
    footprint = context.find_footprint(command)
    for path in sorted({path for path, _ in footprint.file_parts if path in context.files}):
        if entry := context.find_unlock_entry(path):
            # Unlocking a manifest or a tool's settings is only a warning, because the goal may need to change
            # them. Unlocking a script is an error.
            is_script = (
                not list(settings.find_parts(path, footprint.tools))
                and settings.parse_tables(path, context.files.text(path)) is None
            )
            message = f"unlock lets the agent edit {path}, which {command.label} runs"
            fix = f"Take {path} out of `unlock`, or name it in `protect`."
            yield context.make_fault(
                _RULE, ("unlock",), entry, message, "error" if is_script else "warning", fix
            )


def _find_unlocked_tests(context: AuditContext) -> Iterator[Fault]:
    if not context.spec.unlock or any(check.hidden or check.matches for check in context.spec.done):
        return
    tests = [path for path in context.files.blobs if is_named_as_test(path)]
    if tests and all(map(context.find_unlock_entry, tests)):
        message = "unlock lets the agent edit or delete every test"
        fix = "Unlock only the tests that must change, or add a `hidden` or `matches` check."
        yield context.make_fault(
            _RULE, ("unlock",), context.find_unlock_entry(tests[0]), message, "warning", fix
        )
