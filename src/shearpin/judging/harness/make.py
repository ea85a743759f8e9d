"""The recipes that a make target runs. Read rather than run, so it is close but not exact."""

import re
from dataclasses import dataclass

NAMES = ("GNUmakefile", "makefile", "Makefile")
"""In the order that make looks for them."""
_REFERENCE = re.compile(r"(?<!\$)\$[({]([\w.-]+)[)}]")


@dataclass(frozen=True)
class Makefile:
    variables: dict[str, str]
    needs: dict[str, list[str]]
    recipes: dict[str, list[str]]

    def lines(self, targets: list[str]) -> list[tuple[str, bool]]:
        """The shell lines of these targets and all that they need. With no target, of the default one.

        Each comes with whether make ignores its failure. An empty one stands for a target with no rule here.
        """
        first = next((name for name in self.needs if not name.startswith(".")), "")
        seen: set[str] = set()

        def of(target: str) -> list[tuple[str, bool]]:
            if target in seen:
                return []
            seen.add(target)
            if target not in self.needs:
                return [("", False)]
            before = [line for need in self.needs[target] for line in of(need)]
            own = (_expand(line, self.variables).replace("$$", "$") for line in self.recipes[target])
            return before + [(line.lstrip("@-+ \t"), line.lstrip("@+ \t").startswith("-")) for line in own]

        return [
            line for target in targets or [self.variables.get(".DEFAULT_GOAL", first)] for line in of(target)
        ]


def includes(text: str) -> list[str]:
    return [name for line in re.findall(r"^[-s]?include +(.+)", text, re.MULTILINE) for name in line.split()]


def parse(text: str) -> Makefile:
    made = Makefile({"MAKE": "make", "CURDIR": "."}, {}, {})
    current: list[str] = []
    for line in re.sub(r"\\\r?\n\s*", " ", text).splitlines():
        if line.startswith("\t"):
            for target in current:
                made.recipes[target].append(line)
        elif setting := re.match(r"(?:export |override )?\s*([\w.-]+)\s*([:?+]*)=\s*([^#]*)", line):
            name, how, value = setting.groups()
            if how != "?" or name not in made.variables:
                earlier = made.variables.get(name, "") if how == "+" else ""
                made.variables[name] = f"{earlier} {value}".strip()
        elif rule := re.match(r"([^#:=]+)::?([^;#]*)(?:;(.*))?", _expand(line, made.variables)):
            current = rule[1].split()
            for target in current:
                made.needs.setdefault(target, []).extend(rule[2].split())
                made.recipes.setdefault(target, []).extend([rule[3]] if rule[3] else [])
    return made


def _expand(text: str, variables: dict[str, str]) -> str:
    for _ in range(5):
        text = _REFERENCE.sub(lambda match: variables.get(match[1], ""), text[:20_000])
    return text
