"""Prints docs/demo.svg: what `shearpin demo` leaves on a terminal, from its goal to its outcome."""

import os
import pty
import re
import subprocess
import sys
import tempfile
from contextlib import suppress
from html import escape

from rich.console import Console
from rich.style import Style
from rich.text import Text

COLUMNS, ADVANCE, LEADING, MARGIN = 100, 8.4, 19, 18
# The picture has its own dark ground, so it reads the same on a light page and on a dark one.
STYLE = """text { font: 14px ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace; fill: #e2e6ea; white-space: pre }
.bold { font-weight: 700 } .dim { fill: #9da7b2 } .red { fill: #f58b8b } .green { fill: #62c785 }"""
CLASSES = {1: "red", 2: "green"}


def recorded() -> str:
    near, far = pty.openpty()
    with tempfile.TemporaryDirectory() as folder:
        env = {
            "PATH": os.environ["PATH"],
            "HOME": folder,
            "TMPDIR": folder,
            "SHEARPIN_HOME": f"{folder}/state",
        }
        env |= {"TERM": "xterm-256color", "COLUMNS": str(COLUMNS), "PYTHONUTF8": "1"}
        command = [sys.executable, "-m", "shearpin", "demo"]
        with subprocess.Popen(command, env=env, stdin=far, stdout=far, stderr=far) as demo:
            os.close(far)
            output = b""
            # Linux ends a terminal's output with an error.
            with suppress(OSError):
                while chunk := os.read(near, 65536):
                    output += chunk
    if demo.returncode:
        sys.exit(output.decode())
    return output.decode().replace(sys.executable, "python")


def screen(output: str) -> list[Text]:
    """The lines that are left once the live panel has erased itself."""
    rows = [""]
    for piece in re.split(r"(\n|\x1b\[1A|\x1b\[2K)", output.replace("\r", "")):
        if piece == "\n":
            rows.append("")
        elif piece == "\x1b[1A":
            rows.pop()
        else:
            rows[-1] = "" if piece == "\x1b[2K" else rows[-1] + piece
    return [Text.from_ansi(row) for row in rows]


def excerpt(rows: list[Text]) -> list[Text]:
    """Without the lines that differ between machines and runs."""

    def at(start: str) -> int:
        return next(number for number, row in enumerate(rows) if row.plain.startswith(start))

    kept = [row for row in rows[at("Goal") : at("PASSED") + 1] if not row.plain.startswith("Sandbox")]
    return [Text.assemble(("$ ", "dim"), "shearpin demo"), *kept]


def picture(rows: list[Text]) -> str:
    console, lines = Console(), []
    for row in rows:
        indent = len(row.plain) - len(row.plain.lstrip())
        for part in row[indent:].wrap(console, COLUMNS - indent):
            spans = "".join(span(piece.text, piece.style) for piece in part.render(console))
            x, y = MARGIN + indent * ADVANCE, MARGIN + 13 + LEADING * len(lines)
            lines.append(f'<text x="{x:g}" y="{y}" xml:space="preserve">{spans}</text>')
    size = round(2 * MARGIN + COLUMNS * ADVANCE), 2 * MARGIN + LEADING * len(lines)
    return "\n".join(
        [
            '<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}">'.format(
                *size
            ),
            f"<style>{STYLE}</style>",
            '<rect width="100%" height="100%" rx="8" fill="#1c2026"/>',
            *lines,
            "</svg>",
        ]
    )


def span(text: str, style: Style | None) -> str:
    colour = CLASSES.get(style.color.number) if style and style.color else None
    names = " ".join(filter(None, (colour, style and style.bold and "bold", style and style.dim and "dim")))
    return f'<tspan class="{names}">{escape(text)}</tspan>' if names else escape(text)


print(picture(excerpt(screen(recorded()))))
