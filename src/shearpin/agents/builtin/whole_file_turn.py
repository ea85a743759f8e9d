"""This module takes a turn without tools: it shows the model the relevant files, and takes whole files back.

The model writes each file in a code fence. Small models often do not follow that format exactly, so much
of the code here works out what they meant.
"""

import difflib
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic_ai.messages import ModelMessage, ModelRequest, SystemPromptPart, UserPromptPart

from shearpin.agents.builtin.model import ModelClient
from shearpin.agents.child_events import EndTurn, emit_event
from shearpin.agents.file_access import FileAccess, FileRequestRefused

CHARACTERS_SHOWN_PER_TOKEN = 3
"""This many characters of files are shown for each token allowed in a reply, so the model can write them back."""
MAX_FILES = 8
MAX_REQUESTS = 2
"""How many times the model is asked in one turn. A later request says what was wrong with the reply before it."""
_MIN_SIMILARITY = 0.6
"""A code block with no file name replaces a shown file only if their similarity is above this.

The scale is from 0, for no words in common, to 1, for the same words.
"""

_SYSTEM = (
    "You are a careful programmer. You change a file by writing its name on a line, and then all of its new "
    "content in a code fence. Your notes are the file notes.md. A question for a person is question.md. "
    "A commit message for your change is summary.md."
)
# The model is asked to explain first, because a small model that starts with the file copies it unchanged.
_TASK = (
    "First say in one sentence what is wrong in the code, and how to correct it. Then write the whole "
    "corrected file in a code fence. Do not repeat the tests, or any other file that stays as it is."
)
# This part of the prompt is removed. It asks for a task list first, and a small model
# then writes nothing else.
_LOOP_INSTRUCTIONS = re.compile(
    r"^# How this works\n.*?(?=^# |\Z)|^Full log: [^\n]*\n", re.MULTILINE | re.DOTALL
)
# This captures a fence's backticks, and any language or file name after them.
_FENCE = re.compile(r"(`{3,})([^`]*)")
# This matches a function's body: indented lines, with blank lines among them, and perhaps a closing brace.
_BODY = r"(?:(?:\r?\n)*[ \t][^\n]*\n)+(?:[})\];]+\r?\n)?"
# This captures the name in a label such as `a.py`, `### a.py` or `**File: a.py**`.
_FILE_LABEL = re.compile(r"[\s#*`]*(?:(?:file(?:name)?|path):[\s*`]*)?([\w./@+-]+)[\s*`:]*", re.IGNORECASE)


@dataclass(frozen=True)
class CodeBlock:
    heading: str
    """The last line of text before the fence."""
    info: str
    """The text after the opening backticks, such as the language."""
    text: str


def take_turn(model: ModelClient, files: FileAccess, prompt: str) -> None:
    max_reply_tokens, task = model.settings.max_output_tokens, _LOOP_INSTRUCTIONS.sub("", prompt)
    shown = choose_files_to_show(files, task, CHARACTERS_SHOWN_PER_TOKEN * max_reply_tokens)
    listing = [_format_file(name, text) for name, text in shown.items()]
    request = UserPromptPart(model.mask_key("\n\n".join(["# Files", *listing, task.strip(), _TASK])))
    history: list[ModelMessage] = [ModelRequest([SystemPromptPart(_SYSTEM), request])]
    for _ in range(MAX_REQUESTS):
        reply = model.ask(history)
        try:
            if model.was_truncated(reply):
                raise FileRequestRefused(f"the reply was cut at {max_reply_tokens} tokens")
            for name, text in _plan_changes(reply.text or "", shown, files).items():
                emit_event("doing", f"Write {name}")
                files.write(name, text)
            return
        except (FileRequestRefused, OSError) as error:
            problem = str(error)
        history += [reply, ModelRequest([UserPromptPart(f"That did not work: {problem}. {_TASK}")])]
    raise EndTurn("warning", f"the model gave no usable file: {problem}")


def choose_files_to_show(files: FileAccess, task: str, room: int) -> dict[str, str]:
    """Return the text of the files that the task mentions, and of the files that those mention in turn.

    At most `room` characters are returned. If no file is mentioned, return the first files that fit.
    """
    names, shown = files.list_files(), dict[str, str]()

    def show(candidates: list[str]) -> None:
        for name in candidates:
            with suppress(FileRequestRefused, OSError):
                left = room - sum(map(len, shown.values()))
                if len(shown) < MAX_FILES and Path(name).stat().st_size <= left:
                    shown.setdefault(name, files.read(name))

    mentioned = {word.rstrip(".") for word in re.findall(r"[\w.@+-]+", task)}
    named = [name for name in names if Path(name).name in mentioned]
    # Files whose whole path is in the task come first.
    show(sorted(named, key=lambda name: name not in task))
    # Follow mentions, such as imports, two levels deep.
    for _ in range(2):
        words = set(re.findall(r"[\w-]+", " ".join([task, *shown.values()])))
        show([name for name in names if Path(name).stem in words])
    if not shown:
        show([name for name in names if not name.startswith(".")])
    return shown


def find_code_blocks(reply: str) -> Iterator[CodeBlock]:
    """Yield the code blocks whose fences are closed. A fence with a language may open inside another, as in a README."""
    heading = marks = info = ""
    depth = 0
    lines: list[str] = []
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


def _plan_changes(reply: str, shown: Mapping[str, str], files: FileAccess) -> dict[str, str]:
    """Return the new text of each file that the reply changes. All changes are checked before any is written."""
    changes: dict[str, str] = {}
    for block in find_code_blocks(reply):
        name, text = _find_file_name(block, shown), block.text
        # A block with no name may belong to any shown file. Take each file as the earlier blocks have left it.
        candidates = {path: changes.get(path, old) for path, old in shown.items() if name in (None, path)}
        if spliced := _splice_function(text, candidates):
            name, text = spliced
        name = name or _find_most_similar_file(text, shown)
        if not name:
            continue
        if name in shown:
            old = shown[name]
            if "\r\n" in old:
                text = re.sub(r"\r?\n", "\r\n", text)
            # A text with under half of the file's words is taken to be an excerpt.
            if 2 * len(text.split()) < len(old.split()):
                raise FileRequestRefused(f"that is only a part of {name}")
            if text.rstrip() != old.rstrip():
                changes[name] = text
        elif Path(name).name in ("notes.md", "question.md", "summary.md"):
            # These files are for Shearpin, so they go in the exchange folder and not in the project.
            changes[str(files.exchange / Path(name).name)] = block.text
        elif files.locate(name).exists():
            raise FileRequestRefused(f"{name} was not shown, so it may not be replaced")
        else:
            changes[name] = block.text
    if not changes:
        raise FileRequestRefused("no file in it was changed")
    return changes


def _find_file_name(block: CodeBlock, shown: Mapping[str, str]) -> str | None:
    """Return the file name in a block's label.

    A name within a sentence is ignored, because "Now run test_a.py:" does not mean that the block replaces
    that file.
    """
    for label in (*re.split(r"[\s:=\"]+", block.info), block.heading):
        if match := _FILE_LABEL.fullmatch(label):
            name = match[1].removeprefix("./")
            if name in shown:
                return name
            same_name = [path for path in shown if path.endswith(f"/{name}")]
            if len(same_name) == 1:
                return same_name[0]
            # Any other label names a new file only if it has a suffix, unlike `python`.
            if re.search(r"\w\.[A-Za-z]\w*$", name):
                return name
    return None


def _splice_function(text: str, shown: Mapping[str, str]) -> tuple[str, str] | None:
    """If `text` is one function of a shown file, return the file's name and its text with that function replaced.

    Small models often give just the function that they changed.
    """
    opening = text.strip().partition("\n")[0].rstrip()
    definition = re.compile(rf"^{re.escape(opening)}\r?\n{_BODY}", re.MULTILINE)
    new = text.strip() + "\n"
    if not definition.fullmatch(new):
        return None
    matches = [
        (name, match) for name, old in shown.items() for match in definition.finditer(old.rstrip() + "\n")
    ]
    if len(matches) != 1:
        return None
    name, match = matches[0]
    return name, shown[name][: match.start()] + new + shown[name][match.end() :]


def _find_most_similar_file(text: str, shown: Mapping[str, str]) -> str | None:
    """Return the shown file that a text most resembles, if any does. Small models often leave the name out."""
    scores = {
        name: difflib.SequenceMatcher(None, old.split(), text.split(), autojunk=False).ratio()
        for name, old in shown.items()
    }
    return max(
        (name for name in scores if scores[name] > _MIN_SIMILARITY), key=scores.__getitem__, default=None
    )


def _format_file(name: str, text: str) -> str:
    # Make the fence longer than any fence inside the file.
    marks = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`{3,}", text))])
    return f"{name}\n{marks}\n{text.rstrip()}\n{marks}"
