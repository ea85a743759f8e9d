"""This module finds, adds and removes the hook's entries in the settings of a host, which is an interactive agent.

Some hosts put the entries in groups, as in `{"hooks": {"Stop": [{"hooks": [ENTRY]}]}}`. The others list
them directly, as in `{"version": 1, "hooks": {"stop": [ENTRY]}}`.
"""

import json
import os
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from shearpin.core import jsonc
from shearpin.core.errors import UsageError
from shearpin.hook import json_text
from shearpin.hook.command_line import SUBCOMMAND, HookCall, HookChecks, parse_call
from shearpin.hook.hosts import HOSTS, EventKind, HookReply, Host, format_reply
from shearpin.hook.policy import describe_not_judged

BYTE_ORDER_MARK = "\ufeff"
_EMPTY_SETTINGS = "{}\n"
_SIZE_LIMIT = 2_000_000
_IMPLAUSIBLE_TIMEOUT = 10**9
_CANNOT_RUN = describe_not_judged("the shearpin command is missing or has failed.")
_TIMEOUT_WITHOUT_CHECKS = 60
"""The timeout of the events at which no check runs."""


class HookEntry(NamedTuple):
    path: tuple[str | int, ...]
    """Where the entry is in the settings, starting with "hooks" and the event."""
    fields: dict[str, Any]
    call: HookCall


def read_settings(path: Path) -> str:
    """Return a settings file's exact text, which is empty if there is no file."""
    if not os.path.lexists(path):
        return ""
    if not path.is_file():
        raise UsageError(f"{path} is neither a file nor a link to one; move it away")
    if path.stat().st_size > _SIZE_LIMIT:
        raise UsageError(f"{path} is larger than the limit of {_SIZE_LIMIT // 10**6} MB")
    try:
        return path.read_bytes().decode()
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def parse_settings(text: str, host: Host) -> dict[str, Any]:
    """Parse the settings as the host would. Raise `ValueError` if the hook cannot be added to them without loss."""
    text = text.removeprefix(BYTE_ORDER_MARK)
    if not text.strip():
        return {}
    try:
        settings = json.loads(
            jsonc.to_json(text) if host.allows_comments else text, object_pairs_hook=_refuse_duplicate_keys
        )
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if not isinstance(settings, dict):
        raise ValueError("it does not hold a JSON object")
    hooks = settings.get("hooks", {})
    if not isinstance(hooks, dict):
        raise ValueError('its "hooks" is not an object')
    for event in host.events.values():
        if not isinstance(hooks.get(event, []), list):
            raise ValueError(f'its "{event}" is not a list')
    return settings


def find_entry(text: str, host: Host, kind: EventKind) -> HookEntry | None:
    """Return the hook's entry for an event, or None if the settings have none or cannot be parsed."""
    with suppress(ValueError):
        return next(
            (entry for entry in list_entries(text, host) if entry.path[1] == host.events.get(kind)), None
        )
    return None


def list_entries(text: str, host: Host) -> Iterator[HookEntry]:
    hooks = parse_settings(text, host).get("hooks", {})
    for event in host.events.values():
        for path, fields in _list_hooks(hooks.get(event, []), host):
            if isinstance(fields, dict) and (call := _parse_command(fields.get(host.command_key))):
                yield HookEntry(("hooks", event, *path), fields, call)


def get_timeout(entry: HookEntry, host: Host) -> float:
    timeout = entry.fields.get(host.timeout_key)
    if isinstance(timeout, int | float) and 0 < timeout < _IMPLAUSIBLE_TIMEOUT:
        return timeout / host.timeout_units_per_second
    return host.timeout_if_unset


def read_timeout(root: Path, host: Host, kind: EventKind) -> float:
    """Return the seconds for which the host waits for an event's hook."""
    with suppress(UsageError, OSError):
        if entry := find_entry(read_settings(root / host.settings_file), host, kind):
            return get_timeout(entry, host)
    # The settings have no entry if the hook runs as a plugin, or if they have changed since
    # the host read them.
    return host.timeout_if_unset if kind == "stop" else min(host.timeout_if_unset, _TIMEOUT_WITHOUT_CHECKS)


def add_entries(text: str, host: Host, program: Sequence[str], checks: HookChecks, timeout: int) -> str:
    """Return the settings with the hook's entries, in place of any earlier ones."""
    wanted: dict[str, dict[str, object]] = {}
    for kind, event in host.events.items():
        command = format_command(program, HookCall(host.name, kind, checks))
        seconds = timeout if kind == "stop" else _TIMEOUT_WITHOUT_CHECKS
        wanted[event] = {
            "type": "command",
            host.command_key: command,
            host.timeout_key: seconds * host.timeout_units_per_second,
        }
    wanted[host.events["stop"]] |= host.stop_fields
    if [(entry.path[1], entry.fields) for entry in list_entries(text, host)] == list(wanted.items()):
        return text
    mark, text = _split_byte_order_mark(
        remove_entries(text, host, keep=[["hooks", event] for event in wanted])
    )
    text = text if text.strip() else _EMPTY_SETTINGS
    settings = parse_settings(text, host)
    if not host.has_groups and "version" not in settings:
        text = json_text.append(text, [], 1, "version")
    if "hooks" not in settings:
        text = json_text.append(text, [], {}, "hooks")
    for event, fields in wanted.items():
        value = {"hooks": [fields]} if host.has_groups else fields
        if event in settings.get("hooks", {}):
            text = json_text.append(text, ["hooks", event], value)
        else:
            text = json_text.append(text, ["hooks"], [value], event)
    return mark + text


def format_command(program: Sequence[str], call: HookCall) -> str:
    """Return the shell command for an event.

    The command prints a fixed answer if Shearpin fails, as it does for a teammate who has no Shearpin or
    an old one. Without that, Gemini CLI would take the shell's status 127 as a refusal of every prompt,
    and other hosts would take status 2 as one.
    """
    reply = HookReply(to_person=_CANNOT_RUN if call.kind == "stop" else "")
    answer = json.dumps(format_reply(HOSTS[call.host], call.kind, reply))
    return f"{shlex.join([*program, *call.list_arguments()])} || echo {shlex.quote(answer)}"


def remove_entries(text: str, host: Host, keep: Sequence[Sequence[str]]) -> str:
    """Return the settings without the hook's entries, and without the lists and objects that this leaves empty.

    `keep` has the key paths of the lists and objects that must stay even if they are empty.
    """
    mark, text = _split_byte_order_mark(text)
    while entry := next(list_entries(text, host), None):
        path = entry.path
        text = json_text.remove(text, path)
        if host.has_groups:
            if not json_text.is_blank(text, path[:-1]):
                continue
            # The group has no hooks left, so remove all of it, including any other keys.
            path = path[:-2]
            text = json_text.remove(text, path)
        # Go outwards, and remove each list or object that is now empty.
        while (path := path[:-1]) and list(path) not in keep and json_text.is_blank(text, path):
            text = json_text.remove(text, path)
    return mark + text


def list_empty_parts(text: str, host: Host) -> list[list[str]]:
    """Return the keys of the empty objects and lists that the hook's entries would go into. `[]` is the file itself."""
    if not text:
        return []
    settings = parse_settings(text, host)
    hooks = settings.get("hooks")
    parts = [["hooks", event] for event in host.events.values() if (hooks or {}).get(event) == []]
    if hooks == {}:
        parts.append(["hooks"])
    if settings.keys() <= {"version"}:
        parts.append([])
    return parts


def _split_byte_order_mark(text: str) -> tuple[str, str]:
    rest = text.removeprefix(BYTE_ORDER_MARK)
    return text[: len(text) - len(rest)], rest


def _list_hooks(items: list[Any], host: Host) -> Iterator[tuple[tuple[str | int, ...], object]]:
    for number, item in enumerate(items):
        if not host.has_groups:
            yield (number,), item
        elif isinstance(item, dict) and isinstance(item.get("hooks"), list):
            for inner_number, hook in enumerate(item["hooks"]):
                yield (number, "hooks", inner_number), hook


def _parse_command(command: object) -> HookCall | None:
    """Return the call if this is Shearpin's command, however the program is started."""
    if not isinstance(command, str):
        return None
    with suppress(ValueError):
        words = shlex.split(command)
        for number, word in enumerate(words):
            if os.path.basename(word) == "shearpin" and words[number + 1 : number + 3] == SUBCOMMAND:
                return parse_call(words[number + 3 :])
    return None


def _refuse_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f"it has the key {json.dumps(key)} twice")
    return dict(pairs)
