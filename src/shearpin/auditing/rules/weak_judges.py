"""A judge that is a model, that takes the agent's word, or that the agent can edit."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from shearpin.auditing.commands.programs import get_inline_code, is_one_of
from shearpin.auditing.commands.steps import CommandStep
from shearpin.auditing.context import AuditContext, SpecCommand
from shearpin.auditing.results import Fault
from shearpin.judging.file_roles import is_named_as_test
from shearpin.judging.harness.calls import ScriptCall
from shearpin.system.known_agents import KNOWN_AGENTS
from shearpin.toolchains import settings

_RULE = "self-judging"
_AGENTS = "|".join(f"{agent.name}|{agent.package}" for agent in KNOWN_AGENTS.values())
_MODELS = (
    rf"{_AGENTS}|llm|sgpt|aichat|mods|chatgpt|cursor-agent"
    r"|copilot|qwen|llama-cli|coderabbit|ollama run|goose run|openai api|gh (copilot|models run)|q chat"
    r"|aws bedrock-runtime"
)
_HOUSEKEEPING = r"\S+ (--version|-v|--help|-h|plugin|mcp|config|doctor|login|auth|models|plugins|keys)"
_HOSTS = (
    r"api\.(anthropic|openai|deepseek|groq|cohere)\.com|generativelanguage\.googleapis\.com|openrouter\.ai/api"
    r"|api\.(mistral|x|together)\.(ai|xyz)|\.openai\.azure\.com"
)
_ENDPOINT = re.compile(
    rf"({_HOSTS})(?!/v1/models\b)|/chat/completions|:generateContent|:11434/api/(generate|chat)"
    r"|(ANTHROPIC|OPENAI)_(BASE_URL|API_BASE)"
)
_CLIENT = re.compile(r"""(import|from|require\()\s*["']?@?(anthropic|openai|litellm|ollama|google[./]gen)""")
_ASKING = re.compile(
    rf"\.(messages|completions|responses)\.(create|parse)\(|generate_?[cC]ontent\(|litellm\.completion\(|ollama\.chat\("
    rf"""|https://({_HOSTS})|(run|output|call|system|Popen|exec\w*|spawn\w*)\(\s*\[?\s*f?["'`](claude|codex|gemini|llm)\b"""
)
_STAND_IN = re.compile(r"mock|fake|stub|patch|127\.0\.0\.1|localhost", re.IGNORECASE)
_OWN_WORDS = re.compile(r"\$\{?SHEARPIN_(NOTES|QUESTION|USAGE)\b")
_CLAIM = r"(all[ _-]|task[ _-])?(done|completed?|finished|success|lgtm|approved)"
_PROMISE = re.compile(
    r"<promise>|all (tests|checks|tasks) (pass|are done)|task[ _]complete|EXIT_SIGNAL", re.I
)
_LOOKED_FOR = re.compile(r"""(?:(?<!! )-[efs]|\bls|\bcat) ["']?([\w./-]+)""")
_NOTES = re.compile(
    r"(^|/)[\w.-]*(status|notes?|progress|agent|result|report|summary|output|review|verdict|done)[\w.-]*$",
    re.I,
)


class AgentClaim(NamedTuple):
    """What a check takes for proof, though the agent can simply write it."""

    path: str
    words: str
    sure: bool
    """Otherwise the file may be the work itself."""


def find_weak_judges(context: AuditContext) -> Iterator[Fault]:
    for command in context.get_commands("done", "keep", "until"):
        if step := find_model_step(context, command):
            fix = "Judge with a program: tests, a type checker, or `matches` against an outside figure."
            yield context.make_command_fault(
                _RULE, command, f"{command.describe_step(step)} asks a model", fix=fix
            )
        yield from _claims(context, command)
        yield from _editable(context, command)
    yield from _open_tests(context)


def find_model_step(context: AuditContext, command: SpecCommand) -> CommandStep | None:
    return next((step for step in command.steps if _asks_model(context, command, step.call)), None)


def is_model_api(call: ScriptCall) -> bool:
    return is_one_of(call, "curl|wget|https?|xh") and bool(_ENDPOINT.search(" ".join(call.words)))


def _asks_model(context: AuditContext, command: SpecCommand, call: ScriptCall) -> bool:
    if call.program and not call.scripts:
        # A program whose output is compared is the subject of the check, and may well use a model.
        text = context.files.text(call.program)
        asks = _ASKING.search(text) and not _STAND_IN.search(text)
        return bool(asks) and (call.program, ()) in context.find_footprint(command).file_parts
    if code := get_inline_code(call):
        return bool(_ASKING.search(code) or (_CLIENT.search(code) and re.search(r"\.(create|chat)\b", code)))
    is_cli = is_one_of(call, _MODELS) and not call.program and not is_one_of(call, _HOUSEKEEPING)
    return is_model_api(call) or (is_cli and call.words[0] not in _functions(command))


def _functions(command: SpecCommand) -> set[str]:
    return {name for text in command.texts for name in re.findall(r"(\w+) ?\(\) ?\{", text)}


def _claims(context: AuditContext, command: SpecCommand) -> Iterator[Fault]:
    fix = "Check the work itself. The agent can write this claim without doing any."
    if own := next(filter(None, map(_OWN_WORDS.search, command.texts)), None):
        yield context.make_command_fault(
            _RULE, command, f"{command.label} reads the agent's own words, in $SHEARPIN_{own[1]}", fix=fix
        )
    elif found := find_claim(command):
        path, _, sure = found
        if context.may_change(context.resolve_path(path)) and not path.startswith(("/", "$", "~", "../")):
            # Beside a real check, a claim adds nothing and does no harm.
            alone = command.role == "done" and all(map(find_claim, context.get_commands("done")))
            severity = context.unattended_severity if sure and alone else "warning"
            yield context.make_command_fault(
                _RULE, command, f"{command.label} takes the agent's word, in {path}", severity, fix
            )


def find_claim(command: SpecCommand) -> AgentClaim | None:
    if not all(
        is_one_of(s.call, r"e?grep|rg|test|\[|cat|ls|tail|head|echo|exit") or s.call.scripts
        for s in command.steps
    ):
        return None
    for found in (match for text in command.texts for match in _LOOKED_FOR.finditer(text)):
        name = found[1].rpartition("/")[2]
        if re.fullmatch(rf"\.?(agent[_.-])?{_CLAIM}(\.(txt|md|flag|marker))?", name, re.IGNORECASE):
            return AgentClaim(found[1], "", name[0] == "." or name.partition(".")[0].isupper())
    calls = [step.call for step in command.steps]
    shown = [call.words[-1] for call in calls if is_one_of(call, "cat|tail|head")]
    return next(filter(None, (_sought(call, shown) for call in calls)), None)


def _sought(call: ScriptCall, shown: list[str]) -> AgentClaim | None:
    """`shown` are the files that may be piped to it."""
    if not is_one_of(call, "e?grep|rg") or call.shell_command.is_negated:
        return None
    pattern, *files = [word for word in call.words[1:] if not word.startswith("-")] or [""]
    files = files or shown
    word = re.fullmatch(rf"\^?(\w+: ?)?({_CLAIM})[.!]?\$?", pattern, re.IGNORECASE)
    if files and (_PROMISE.search(pattern) or (word and _NOTES.search(files[0]))):
        return AgentClaim(
            files[0], pattern.strip("^$"), not word or word[2].isupper() or bool(_PROMISE.search(pattern))
        )
    return None


def _editable(context: AuditContext, command: SpecCommand) -> Iterator[Fault]:
    if not context.spec.unlock or command.role == "until":
        return
    harness = context.find_footprint(command)
    for path in sorted({path for path, _ in harness.file_parts if path in context.files}):
        if entry := context.find_unlock_entry(path):
            # A manifest or a tool's settings may have to change for the goal's sake. A script need not.
            runs = (
                not list(settings.parts(path, harness.tools))
                and settings.parsed(path, context.files.text(path)) is None
            )
            message = f"unlock lets the agent edit {path}, which {command.label} runs"
            fix = f"Take {path} out of `unlock`, or name it in `protect`."
            yield context.make_fault(_RULE, ("unlock",), entry, message, "error" if runs else "warning", fix)


def _open_tests(context: AuditContext) -> Iterator[Fault]:
    if not context.spec.unlock or any(check.hidden or check.matches for check in context.spec.done):
        return
    tests = [path for path in context.files.blobs if is_named_as_test(path)]
    if tests and all(map(context.find_unlock_entry, tests)):
        message = "unlock lets the agent edit or delete every test"
        fix = "Unlock only the tests that must change, or add a `hidden` or `matches` check."
        yield context.make_fault(
            _RULE, ("unlock",), context.find_unlock_entry(tests[0]), message, "warning", fix
        )
