"""This module separates a source file's code from its inline tests, such as doctests or Rust's `mod tests`.

A person's consent to changed tests then covers only the tests.
"""

import re

from shearpin.toolchains.source import Edit, Source, get_span


def take_inline_tests(old: Source, new: Source | None) -> str:
    """Return the old file's code with the new file's inline tests. `new` is None if the file was deleted."""
    old_tests = old.language.find_inline_tests(old.root)
    new_texts = {}
    if new:
        new_tests = new.language.find_inline_tests(new.root)
        new_texts = {name: new.text[slice(*get_span(nodes))] for name, nodes in new_tests.items()}
    edits = []
    for name, nodes in old_tests.items():
        # Replace a deleted docstring with an empty string, because it may have been the whole body of its
        # function.
        remainder = '""' if nodes[0].kind() == "string" else ""
        edits.append(Edit(*get_span(nodes), new_texts.get(name, remainder)))
    text = old.apply_edits(edits)
    if new and old_tests:
        code_names = _list_code_words(old) | _list_code_words(new)
        # Append a new test or helper only if the code does not use its name. Otherwise it could be a
        # replacement for a real function that takes effect only under test. A name that is no identifier
        # belongs to a doctest or a nested item, which cannot be appended to the file.
        added = (name for name in new_texts if name not in old_tests and name.isidentifier())
        text += "".join(f"\n{new_texts[name]}\n" for name in added if name not in code_names)
    return text


def _list_code_words(source: Source) -> set[str]:
    """Return the words of a file outside its inline tests and its line comments."""
    tests = source.language.find_inline_tests(source.root).values()
    code = source.apply_edits(Edit(*get_span(nodes), "") for nodes in tests)
    return set(re.findall(r"\w+", re.sub(r"(?m)^\s*(//|# ).*", "", code)))
