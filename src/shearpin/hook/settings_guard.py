"""This module keeps a turn from switching the hook off.

Claude Code applies a change to its settings at once, so an agent that removed the hook would never be judged. It first
asks its `ConfigChange` hooks, and a block leaves the session with the settings that it had.
"""

from contextlib import suppress
from pathlib import Path

from shearpin.core.errors import UsageError
from shearpin.hook.host_event import HostEvent
from shearpin.hook.hosts import HOSTS, HookReply
from shearpin.hook.settings_file import parse_settings, read_settings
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
    command for good.
    """
    with suppress(UsageError, OSError, ValueError, AttributeError, TypeError):
        settings = parse_settings(read_settings(path), HOSTS["claude"])
        plugins = settings.get("enabledPlugins", {})
        return bool(
            settings.get("disableAllHooks")
            or "SHEARPIN_RUN" in settings.get("env", {})
            or any(name.startswith("shearpin@") and not is_enabled for name, is_enabled in plugins.items())
        )
    return False
