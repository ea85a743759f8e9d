"""A turn without tools: show the model the files that matter, and take whole files back in code fences."""

import difflib
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic_ai.messages import ModelMessage, ModelRequest, SystemPromptPart, UserPromptPart

from shearpin.agents.builtin.model import ModelClient
from shearpin.agents.child_events import EndTurn, tell
from shearpin.agents.file_access import FileAccess, FileRequestRefused

ROOM = 3
"""Characters of files that are shown, for each token of a reply: what the model can write back."""
MAX_FILES = 8
ATTEMPTS = 2

_SYSTEM = (
    "You are a careful programmer. You change a file by writing its name on a line, and then all of its new "
    "content in a code fence. Your notes are the file notes.md. A question for a person is question.md."
)
# A small model that starts with the file copies it unchanged.
_TASK = (
    "First say in one sentence what is wrong in the code, and how to correct it. Then write the whole "
    "corrected file in a code fence. Do not repeat the tests, or any other file that stays as it is."
)
# The loop's account of itself asks for a task list first, and that is all that a small model then writes.
_METHOD = re.compile(r"^# How this works\n.*?(?=^# |\Z)|^Full log: [^\n]*\n", re.MULTILINE | re.DOTALL)
_FENCE = re.compile(r"(`{3,})([^`]*)")
# Indented lines, with blank ones among them, and perhaps a closing brace.
_BODY = r"(?:(?:\r?\n)*[ \t][^\n]*\n)+(?:[})\];]+\r?\n)?"
_NAME = re.compile(r"[\s#*`]*(?:(?:file(?:name)?|path):[\s*`]*)?([\w./@+-]+)[\s*`:]*", re.IGNORECASE)


@dataclass(frozen=True)
class CodeBlock:
    heading: str
    """The last line of text before the fence."""
    info: str
    text: str


def work(model: ModelClient, files: FileAccess, prompt: str) -> None:
    cap, task = model.settings.max_output_tokens, _METHOD.sub("", prompt)
    shown = relevant(files, task, ROOM * cap)
    listing = [_fenced(name, text) for name, text in shown.items()]
    request = UserPromptPart(model.masked("\n\n".join(["# Files", *listing, task.strip(), _TASK])))
    history: list[ModelMessage] = [ModelRequest([SystemPromptPart(_SYSTEM), request])]
    for _ in range(ATTEMPTS):
        reply = model.ask(history)
        try:
            if model.was_cut(reply):
                raise FileRequestRefused(f"the reply was cut at {cap} tokens")
            for name, text in _changes(reply.text or "", shown, files).items():
                tell("doing", f"Write {name}")
                files.write(name, text)
            return
        except (FileRequestRefused, OSError) as error:
            fault = str(error)
        history += [reply, ModelRequest([UserPromptPart(f"That did not work: {fault}. {_TASK}")])]
    raise EndTurn("warning", f"the model gave no usable file: {fault}")


def relevant(files: FileAccess, task: str, room: int) -> dict[str, str]:
    """The files that the task names, then those that they name. If that finds none, the first that fit."""
    names, shown = files.names(), dict[str, str]()

    def show(candidates: list[str]) -> None:
        for name in candidates:
            with suppress(FileRequestRefused, OSError):
                left = room - sum(map(len, shown.values()))
                if len(shown) < MAX_FILES and Path(name).stat().st_size <= left:
                    shown.setdefault(name, files.read(name))

    mentioned = {word.rstrip(".") for word in re.findall(r"[\w.@+-]+", task)}
    named = [name for name in names if Path(name).name in mentioned]
    show(sorted(named, key=lambda name: name not in task))
    for _ in range(2):
        words = set(re.findall(r"[\w-]+", " ".join([task, *shown.values()])))
        show([name for name in names if Path(name).stem in words])
    if not shown:
        show([name for name in names if not name.startswith(".")])
    return shown


def blocks(reply: str) -> Iterator[CodeBlock]:
    """The fences that are closed. One with a language may open inside another, as in a README."""
    heading, marks, info, depth, lines = "", "", "", 0, list[str]()
    for line in reply.split("\n"):
        fence = _FENCE.fullmatch(line.rstrip())
        if not depth:
            if fence:
                marks, info, depth, lines = fence[1], fence[2], 1, []
            else:
                heading = line.strip() or heading
            continue
        if fence and len(fence[1]) >= len(marks):
            depth += 1 if fence[2] else -1
        if depth:
            lines.append(line + "\n")
        else:
            yield CodeBlock(heading, info, "".join(lines))
            heading = ""


def _changes(reply: str, shown: Mapping[str, str], files: FileAccess) -> dict[str, str]:
    """What to write, all checked before any is written."""
    changes: dict[str, str] = {}
    for block in blocks(reply):
        name, text = _named(block, shown), block.text
        known = {path: changes.get(path, old) for path, old in shown.items() if name in (None, path)}
        if spliced := _spliced(text, known):
            name, text = spliced
        name = name or _most_alike(text, shown)
        if not name:
            continue
        if name in shown:
            old = shown[name]
            text = re.sub(r"\r?\n", "\r\n", text) if "\r\n" in old else text
            if 2 * len(text.split()) < len(old.split()):
                raise FileRequestRefused(f"that is only a part of {name}")
            if text.rstrip() != old.rstrip():
                changes[name] = text
        elif (own := Path(name).name) in ("notes.md", "question.md"):
            changes[str(files.exchange / own)] = block.text
        elif files.locate(name).exists():
            raise FileRequestRefused(f"{name} was not shown, so it may not be replaced")
        else:
            changes[name] = block.text
    if not changes:
        raise FileRequestRefused("no file in it was changed")
    return changes


def _named(block: CodeBlock, shown: Mapping[str, str]) -> str | None:
    """A name that stands alone. One in a sentence may be of a file that the fence only runs."""
    for label in (*re.split(r"[\s:=\"]+", block.info), block.heading):
        if found := _NAME.fullmatch(label):
            name = found[1].removeprefix("./")
            if name in shown:
                return name
            if len(same := [path for path in shown if path.endswith(f"/{name}")]) == 1:
                return same[0]
            if re.search(r"\w\.[A-Za-z]\w*$", name):
                return name
    return None


def _spliced(text: str, shown: Mapping[str, str]) -> tuple[str, str] | None:
    """Small models give just the function that they changed. This is its file, with that replaced."""
    opening = text.strip().partition("\n")[0].rstrip()
    definition = re.compile(rf"^{re.escape(opening)}\r?\n{_BODY}", re.MULTILINE)
    if not definition.fullmatch(new := text.strip() + "\n"):
        return None
    places = [
        (name, place) for name, old in shown.items() for place in definition.finditer(old.rstrip() + "\n")
    ]
    if len(places) != 1:
        return None
    name, place = places[0]
    return name, shown[name][: place.start()] + new + shown[name][place.end() :]


def _most_alike(text: str, shown: Mapping[str, str]) -> str | None:
    """Small models leave the name out."""
    scores = {
        name: difflib.SequenceMatcher(None, old.split(), text.split(), autojunk=False).ratio()
        for name, old in shown.items()
    }
    return max((name for name in scores if scores[name] > 0.6), key=scores.__getitem__, default=None)


def _fenced(name: str, text: str) -> str:
    marks = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`{3,}", text))])
    return f"{name}\n{marks}\n{text.rstrip()}\n{marks}"
