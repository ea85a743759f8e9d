"""This module keeps a turn from switching the hook off.

Claude Code applies a change to its settings at once, so an agent that removed the hook would never be judged. It first
asks its `ConfigChange` hooks, and a refusal leaves the session with the settings that it had.
"""

from pathlib import Path

from shearpin.agents.account import read_json_file
from shearpin.hook.host_event import HostEvent
from shearpin.hook.hosts import HookReply
from shearpin.hook.state import HookFolder


def review_change(folder: HookFolder, event: HostEvent) -> HookReply:
    if not folder.load_conversation(event.conversation).is_open:
        return HookReply()
    if event.source == "project_settings" or _switches_hook_off(Path(event.settings_file)):
        return HookReply(
            to_agent="Shearpin keeps the settings that this turn began with, so that it is judged."
        )
    return HookReply()


def _switches_hook_off(path: Path) -> bool:
    """Return whether the person's own settings turn the hook off.

    Other changes to them are allowed, because Claude Code rewrites them whenever the person allows a
    command for good. The file is parsed leniently, as Claude Code might parse it. A strict parser would
    give up at a repeated key, and so miss a setting that takes effect.
    """
    settings = read_json_file(path)
    plugins = settings["enabledPlugins"].raw
    return bool(
        settings.raw.get("disableAllHooks")
        or "SHEARPIN_RUN" in settings["env"].names()
        or any(name.startswith("shearpin@") and not is_enabled for name, is_enabled in plugins.items())
    )
