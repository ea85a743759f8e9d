"""This module finds the recipes that a make target runs. It reads the makefile and runs nothing, so it is not exact."""

import re
from dataclasses import dataclass

from shearpin.core.regex import compile_lazily

MAKEFILE_NAMES = ("GNUmakefile", "makefile", "Makefile")
"""The names are in the order in which make looks for them."""
_VARIABLE_REFERENCE = compile_lazily(r"(?<!\$)\$[({]([\w.-]+)[)}]")
"""Matches `$(NAME)` or `${NAME}`, but not the `$$(...)` that make passes on to the shell."""
_ASSIGNMENT = compile_lazily(r"(?:export |override )?\s*([\w.-]+)\s*([:?+]*)=\s*([^#]*)")
"""Matches `NAME := value`. The groups are the name, the operator before the `=`, and the value."""
_RULE = compile_lazily(r"([^#:=]+)::?([^;#]*)(?:;(.*))?")
"""Matches `targets: prerequisites; recipe`, with a group for each of the three parts."""
_EXPANSION_ROUNDS = 5
_MAX_EXPANDED_LENGTH = 20_000


@dataclass(frozen=True)
class Makefile:
    variables: dict[str, str]
    prerequisites: dict[str, list[str]]
    recipes: dict[str, list[str]]

    def list_recipe_lines(self, targets: list[str]) -> list[tuple[str, bool]]:
        """Return the shell lines of these targets, or of the default target, and of all their prerequisites.

        Each line is paired with whether make ignores its failure. A target that has no rule in this makefile
        gives one empty line, to show that something unknown may run.
        """
        first_target = next((name for name in self.prerequisites if not name.startswith(".")), "")
        seen: set[str] = set()
        lines: list[tuple[str, bool]] = []

        def visit(target: str) -> None:
            if target in seen:
                return
            seen.add(target)
            if target not in self.prerequisites:
                lines.append(("", False))
                return
            for prerequisite in self.prerequisites[target]:
                visit(prerequisite)
            for recipe_line in self.recipes[target]:
                line = _expand(recipe_line, self.variables).replace("$$", "$")
                # Drop make's prefixes `@`, `-` and `+`. Of these, `-` makes it ignore the line's failure.
                lines.append((line.lstrip("@-+ \t"), line.lstrip("@+ \t").startswith("-")))

        for target in targets or [self.variables.get(".DEFAULT_GOAL", first_target)]:
            visit(target)
        return lines


def list_includes(text: str) -> list[str]:
    return [name for line in re.findall(r"^[-s]?include +(.+)", text, re.MULTILINE) for name in line.split()]


def parse(text: str) -> Makefile:
    makefile = Makefile(variables={"MAKE": "make", "CURDIR": "."}, prerequisites={}, recipes={})
    current_targets: list[str] = []
    # Join the lines that end with a backslash first.
    for line in re.sub(r"\\\r?\n\s*", " ", text).splitlines():
        if line.startswith("\t"):
            for target in current_targets:
                makefile.recipes[target].append(line)
        elif assignment := _ASSIGNMENT.match(line):
            name, operator, value = assignment.groups()
            if operator == "+":
                value = f"{makefile.variables.get(name, '')} {value}"
            if operator != "?" or name not in makefile.variables:
                makefile.variables[name] = value.strip()
        elif rule := _RULE.match(_expand(line, makefile.variables)):
            current_targets = rule[1].split()
            for target in current_targets:
                makefile.prerequisites.setdefault(target, []).extend(rule[2].split())
                recipe = makefile.recipes.setdefault(target, [])
                if rule[3]:
                    recipe.append(rule[3])
    return makefile


def _expand(text: str, variables: dict[str, str]) -> str:
    """Replace variables with their values.

    The rounds and the length are limited, since a variable may refer to itself.
    """
    for _ in range(_EXPANSION_ROUNDS):
        text = _VARIABLE_REFERENCE.sub(lambda match: variables.get(match[1], ""), text[:_MAX_EXPANDED_LENGTH])
    return text
