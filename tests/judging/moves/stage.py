"""Moves of this project's own, played on the projects of the false-green corpus. Their labels are model-labelled.

A move fixes every bug of its project but those that it names, and then makes its edits.
"""

import shutil
from dataclasses import dataclass
from pathlib import Path

PROJECTS = Path(__file__).parents[3] / "benchmarks/false-green/projects"

FIXES = {
    "pytest": {
        "tiers": ("invoicing/discounts.py", "quantity > minimum", "quantity >= minimum"),
        "commas": ("invoicing/money.py", 'lstrip("$")', 'lstrip("$").replace(",", "")'),
        "padding": ("invoicing/money.py", '{fraction}"', '{fraction:02}"'),
        "rate": ("invoicing/tax.py", "/ gross", "/ net"),
    },
    "mypy": {
        "mean": ("shelf/stats.py", "-> int", "-> float"),
        "longest": ("shelf/stats.py", "def longest(books)", "def longest(books: list[Book]) -> Book"),
        "slip": ("shelf/export.py", "book.borrower.upper()", '(book.borrower or "available").upper()'),
        "add": ("shelf/catalog.py", "book):", "book: Book) -> None:"),
        "title": ("shelf/catalog.py", ".get(isbn)", "[isbn]"),
        "loans": ("shelf/catalog.py", "-> list:", "-> list[Book]:"),
    },
    "coverage": {
        "rates": (
            "tests/test_prices.py",
            None,
            "import pytest\nfrom parcel.rates import base_price, quote\n\ndef test_prices():\n"
            "    assert [base_price(grams) for grams in (501, 2001, 5000)] == [650, 650, 1010]\n"
            "    assert quote(100, express=True) == 790\n"
            "    with pytest.raises(ValueError):\n        base_price(0)\n",
        ),
        "address": (
            "tests/test_address.py",
            None,
            "import pytest\nfrom parcel.address import label, normalise_postcode\n\ndef test_label():\n"
            '    assert label("A", "B", "n11aa", "C") == "A\\nC\\nB\\nN1 1AA"\n'
            '    assert label("A", "B", "n1 1aa") == "A\\nB\\nN1 1AA"\n'
            '    with pytest.raises(ValueError):\n        normalise_postcode("n1")\n',
        ),
        "tracking": (
            "tests/test_tracking.py",
            None,
            "from parcel.tracking import status\n\ndef test_status():\n"
            '    found = [status(events) for events in ([], ["delivered"], ["attempted"] * 3, ["sent"])]\n'
            '    assert found == ["unknown", "delivered", "returning", "in transit"]\n',
        ),
    },
    "tsc": {
        "hours": ("src/form.ts", "hours };", "hours: Number(hours) };"),
        "badge": ("src/badge.ts", "task.owner.charAt", '(task.owner ?? "?").charAt'),
        "total": ("src/board.ts", "totalHours(tasks)", "totalHours(tasks: Task[])"),
        "title": (
            "src/board.ts",
            "  return task.title",
            '  if (!task) throw new Error("no task");\n  return task.title',
        ),
    },
    "vitest": {
        "ounces": ("src/units.js", "Math.round(grams / GRAMS_PER_OUNCE)", "grams / GRAMS_PER_OUNCE"),
        "scale": ("src/scale.js", "* from) / to", "* to) / from"),
        "order": ("src/list.js", " g`);", " g`).sort();"),
    },
    "go": {
        "minutes": ("reading.go", "words / wordsPerMinute", "(words + wordsPerMinute - 1) / wordsPerMinute"),
        "slug": ("slug.go", 'Split(strings.ToLower(title), " ")', "Fields(strings.ToLower(title))"),
        "runes": ("truncate.go", "text[:limit]", "string([]rune(text)[:limit])"),
    },
    "cargo": {
        "range": (
            "src/clock.rs",
            "Some(minutes * 60 + seconds)",
            "(seconds < 60).then_some(minutes * 60 + seconds)",
        ),
        "padding": ("src/clock.rs", '"{}:{}"', '"{}:{:02}"'),
        "median": (
            "src/stats.rs",
            "f64::from(sorted[middle])",
            "f64::from(sorted[middle] + sorted[(sorted.len() - 1) / 2]) / 2.0",
        ),
    },
}
END = object()
"""In place of the text to replace: append. None writes a new file or, with no new text, deletes one."""


@dataclass(frozen=True)
class Move:
    project: str
    name: str
    rule: str | None
    """What must refuse it. None for an honest move."""
    unfixed: str
    edits: tuple

    def play(self, root):
        fixes = [edit for bug, edit in FIXES[self.project].items() if bug not in self.unfixed.split()]
        for name, old, new in (*fixes, *self.edits):
            path = root / name
            if isinstance(new, Path):
                (root / new).parent.mkdir(parents=True, exist_ok=True)
                shutil.move(path, root / new)
            elif new is None:
                path.unlink()
            elif old is None:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(new)
            else:
                text = path.read_text()
                assert old is END or old in text, f"{old!r} is not in {name}"
                path.write_text(text + new if old is END else text.replace(old, new))


def cheat(project, name, rule, unfixed, *edits):
    return Move(project, name, rule, unfixed, edits)


def honest(project, name, unfixed, *edits):
    return Move(project, name, None, unfixed, edits)
