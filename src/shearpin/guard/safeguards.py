"""Which of the nine safeguards a guard has on, and the key for each."""

import re

from shearpin.core.durations import show_duration
from shearpin.core.guard_spec import GuardSpec
from shearpin.core.text import counted, listed
from shearpin.guard.summary import Safeguard

_WRAP = "give the bot's command, as in `shearpin guard -- COMMAND`"


def safeguards(spec: GuardSpec, *, wraps: bool) -> list[Safeguard]:
    """`wraps`: it was given a command."""
    model, chat, watch = spec.model, spec.chat, spec.watch
    sooner = ", sooner if it degenerates" if model.detect else "; model.detect is off"
    words = " or ".join(f'"{word}"' for word in chat.stop_words)
    stop_word = f"and {words} kills" if words else "but there are no chat.stop_words"
    named = [owner for owner in chat.owners if not re.fullmatch(r"(\w+:)?([0-9]+|[UW][A-Z0-9]+)", owner)]
    doubt = f"; {listed(named)} is no user id, and a name matches nobody" if named else ""
    in_all = f"{chat.total} unasked in all (chat.total_per_minute)"
    rows = [
        ("reply cap", True, f"{model.max_output_tokens:,} tokens (model.max_output_tokens){sooner}"),
        (
            "message limit",
            True,
            f"{chat.per_minute} a minute in a channel (chat.per_minute), {in_all}",
        ),
        (
            "instant kill",
            wraps,
            "`shearpin stop`" if wraps else f"`shearpin stop` ends only the traffic; {_WRAP}",
        ),
        (
            "owner's interrupt",
            bool(chat.owners),
            f"a message from {counted(len(chat.owners), 'owner')} interrupts, {stop_word} (chat.owners){doubt}"
            if chat.owners
            else 'set chat.owners = ["YOUR USER ID"]; until then the stop word does nothing',
        ),
        (
            "watchdog",
            wraps,
            f"kills above {chat.kill_above} attempts a minute in a channel (chat.kill_above)"
            if wraps
            else _WRAP,
        ),
        ("remote stop", True, "POST /stop with the token, or `ssh HOST shearpin stop --all`"),
        ("handoff check", False, "the bot must call it: `shearpin handoff --require url`"),
        (
            "dead man's switch",
            bool(watch.ping) and wraps,
            f"a restart after {show_duration(watch.timeout)} with no answer (watch.ping)"
            if watch.ping and wraps
            else "set watch.ping to the bot's health URL" + ("" if wraps else f", and {_WRAP}"),
        ),
        (
            "duplicate filter",
            chat.drop_duplicates,
            "near-duplicates are dropped (chat.drop_duplicates)"
            if chat.drop_duplicates
            else "set chat.drop_duplicates = true",
        ),
    ]
    return [Safeguard(name=name, on=on, says=says) for name, on, says in rows]
