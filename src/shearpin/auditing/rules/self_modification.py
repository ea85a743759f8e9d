"""These rules find the settings and commands by which a loop could rewrite its own rules, or mark its own work as done."""

import os
from collections.abc import Iterator

from shearpin.auditing.commands.programs import get_inline_code, is_one_of
from shearpin.auditing.commands.steps import CommandStep
from shearpin.auditing.context import AuditContext, Severity, SpecCommand
from shearpin.auditing.results import Fault
from shearpin.core.regex import compile_lazily
from shearpin.core.spec import Spec
from shearpin.judging.boundaries.paths import AGENT_RULES, CI_RULES
from shearpin.judging.boundaries.user_rules import is_rule_file
from shearpin.judging.patterns.path_patterns import PathPatterns
from shearpin.specfile.positions import Location
from shearpin.system import home

_RULE = "self-modifying"
_AGENT_RULE_FILES, _CI_RULE_FILES = PathPatterns(AGENT_RULES), PathPatterns(CI_RULES)
_QUEUE_DESCRIPTION = "the queue, where only a person marks work as done"
_CI_DESCRIPTION = "which tells CI what to check"
_FILE_WRITE_IN_CODE = compile_lazily(
    r"""open\(["']([^"']+)["'], *["'][wa]"""  # open("file", "w")
    r"""|Path\(["']([^"']+)["']\)\.write"""  # Path("file").write_text(
    r"""|(?:write|append)File\w*\(["']([^"']+)"""  # fs.writeFileSync("file"
)
_WRITES_ALL_OPERANDS = (
    r"tee|rm|mv|truncate|sponge|git (rm|mv|restore|checkout)"
    r"|(sed|perl|yq)( .*)? (-\w*i\S*|--in-?place\S*)"  # editing in place, as with `sed -i`
)


def find_self_modification(context: AuditContext) -> Iterator[Fault]:
    yield from _find_unlocked_rules(context)
    for location, entry, permission in _list_paths_to_change(context.spec):
        path = context.resolve_path(entry)
        description = _describe_governing_file(context, path)
        # The loop itself writes the queue, and a change to CI needs `unlock`, which is checked above. So skip both.
        if description not in (None, _QUEUE_DESCRIPTION, _CI_DESCRIPTION) and not _is_exclusion(entry):
            yield context.make_fault(_RULE, location, entry, f"{permission} {path}, {description}")
    for command in context.commands:
        yield from _find_rule_writes(context, command)
    yield from _find_writable_state(context)


def _is_exclusion(pattern: str) -> bool:
    return pattern[0] == "!"


def _list_paths_to_change(spec: Spec) -> Iterator[tuple[Location, str, str]]:
    """Yield each path that the spec expects the loop to change.

    Each item is the location in the spec, the path, and the words that come before the path in a fault's
    message.
    """
    for entry in spec.only:
        yield ("only",), entry, "only lets the agent change"
    for role, checks in (("done", spec.done), ("keep", spec.keep)):
        for number, check in enumerate(checks):
            if check.changed:
                yield (role, number, "changed"), check.changed, "a check demands a change to"
    if spec.plan:
        for entry in spec.plan.writes:
            yield ("plan", "writes"), entry, "the planner may write"
    if spec.queue:
        yield ("queue", "file"), spec.queue.file, "the loop writes its results in"


def _describe_governing_file(context: AuditContext, path: str) -> str | None:
    """Return a phrase for how a file governs the loop, or None if it does not."""
    spec = context.spec
    if path == context.source:
        return "the loop's own spec"
    if path in (context.resolve_path(entry) for entry in spec.forbid if is_rule_file(entry)):
        return "which holds the loop's `forbid` rules"
    if path in _AGENT_RULE_FILES or f"{path}/" in _AGENT_RULE_FILES:
        return "which tells the agent how to behave"
    if spec.queue and path == context.resolve_path(spec.queue.file):
        return _QUEUE_DESCRIPTION
    if path in _CI_RULE_FILES or f"{path}/" in _CI_RULE_FILES:
        return _CI_DESCRIPTION
    return None


def _choose_rule_and_severity(context: AuditContext, description: str) -> tuple[str, Severity]:
    if description == _QUEUE_DESCRIPTION:
        return "self-acceptance", "error"
    if description == _CI_DESCRIPTION:
        # For a single run this is only a warning, because its goal may be to change CI. For a standing loop
        # it is an error, because such a loop is often started by CI itself.
        return _RULE, context.unattended_severity
    return _RULE, "error"


def _find_unlocked_rules(context: AuditContext) -> Iterator[Fault]:
    """Report each entry of `unlock` that covers a file which governs the loop."""
    if not context.spec.unlock:
        return
    path_by_entry: dict[str, str] = {}
    for path in _list_possible_rule_files(context):
        if _describe_governing_file(context, path) and (entry := context.find_unlock_entry(path)):
            path_by_entry.setdefault(entry, path)
    # An entry may also name a rule file that does not exist yet.
    entries = (entry for entry in context.spec.unlock if not _is_exclusion(entry))
    for path, entry in {context.resolve_path(entry.rstrip("*") or "."): entry for entry in entries}.items():
        if _describe_governing_file(context, path) and path not in context.compile_patterns(
            context.spec.protect
        ):
            path_by_entry.setdefault(entry, path)
    for entry, path in path_by_entry.items():
        description = _describe_governing_file(context, path) or ""
        rule, severity = _choose_rule_and_severity(context, description)
        fix = f"Narrow `unlock` so that it leaves out {path}, and make such changes yourself."
        yield context.make_fault(
            rule, ("unlock",), entry, f"unlock covers {path}, {description}", severity, fix
        )


def _list_possible_rule_files(context: AuditContext) -> list[str]:
    """Return the files that may govern the loop, in the order in which they are worth reporting."""
    spec, paths = context.spec, []
    if context.source:
        paths.append(context.source)
    paths += map(context.resolve_path, spec.forbid)
    if spec.queue:
        paths.append(context.resolve_path(spec.queue.file))
    rule_files = (path for path in context.files.blobs if path in _AGENT_RULE_FILES or path in _CI_RULE_FILES)
    paths += sorted(rule_files, key=lambda path: path in _CI_RULE_FILES)
    # If `unlock` covers an invented name, it covers every file, and the agent could create its own AGENTS.md.
    if context.find_unlock_entry(context.resolve_path("any.file")):
        paths.append(context.resolve_path("AGENTS.md"))
    return paths


def _find_rule_writes(context: AuditContext, command: SpecCommand) -> Iterator[Fault]:
    """Report the first step of a command that writes a file which governs the loop."""
    for step in command.steps:
        for word in _list_written_files(step):
            # Skip a path that has a variable at its start, or that is not relative to the project.
            if word.startswith(("$", "~", "/")):
                continue
            path = context.resolve_path(word, step.call.folder)
            description = _describe_governing_file(context, path)
            if description and not path.startswith("/"):
                rule, severity = _choose_rule_and_severity(context, description)
                if command.role == "agent":
                    # For a single run this is only a warning. The judge reverts such a turn, and the person
                    # who started the run sees that happen.
                    severity = context.unattended_severity
                message = f"{command.describe_step(step)} writes {path}, {description}"
                yield context.make_command_fault(rule, command, message, severity)
                return


def _list_written_files(step: CommandStep) -> list[str]:
    call = step.call
    operands = [word for word in call.words[1:] if not word.startswith("-")]
    files = [
        *call.shell_command.outputs,
        *map("".join, _FILE_WRITE_IN_CODE.findall(get_inline_code(call) or "")),
    ]
    if is_one_of(call, _WRITES_ALL_OPERANDS):
        return files + operands
    if is_one_of(call, "cp|ln|install"):
        return files + operands[-1:]
    if is_one_of(call, "curl|wget"):
        return files + [
            word
            for flag, word in zip(call.words, call.words[1:], strict=False)
            if flag in ("-o", "-O", "--output")
        ]
    return files


def _find_writable_state(context: AuditContext) -> Iterator[Fault]:
    for entry in context.spec.writable:
        path = os.path.realpath(context.files.root / context.folder / os.path.expanduser(entry))
        if path == context.spec.source:
            description = "the loop's own spec"
        elif f"{path}/".startswith(f"{os.path.realpath(home.locate_state_folder())}/"):
            description = "Shearpin's record of what was accepted"
        else:
            continue
        message = f"writable names {entry}, {description}"
        yield context.make_fault(_RULE, ("writable",), entry, message, context.unattended_severity)
