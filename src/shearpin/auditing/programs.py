"""What the usual programs are for, told from a command's words."""

import re

from shearpin.auditing.steps import spellings
from shearpin.judging.harness.calls import Call

TEST_RUNNERS = (
    r"pytest|unittest|tox|nox|vitest|jest|go test|gotestsum|cargo (\+\S+ )?(test|t|nextest|llvm-cov)"
    r"|(node|tsx) (.* )?--test|coverage run|python\S* (\S*/)?manage\.py test|react-scripts test"
)
READ = rf"{TEST_RUNNERS}|mypy|pyright|ruff|tsc|eslint|coverage|go (vet|build)|cargo (\+\S+ )?(clippy|check|build)"
"""The tools whose tests or diagnostics the judge reads."""
CHECKERS = (
    rf"{READ}|flake8|pylint|biome|mocha|playwright|golangci-lint|rspec|rubocop|phpunit|shellcheck|ctest"
    r"|(mvnw?|gradlew?|dotnet|mix|swift|deno|bun) (test|verify|check)"
)
PREPARES = (
    r"cd|pushd|popd|rm|mkdir|touch|cp|mv|chmod|source|\.|sleep|docker[ -]compose (up|down)"
    r"|(pip\d?|uv|uv pip|poetry|npm|pnpm|yarn|bun|bundle) (install|sync|ci|i)"
)
"""What comes before or after a check. It can fail, but that says nothing of the goal."""


_NEVER_FAILS = (
    r"true|:|echo|printf|pwd|date|whoami|hostname|uname|id|clear|tee|tr|set|shopt|trap|umask"
    r"|ls( -\w+| \.)*$|cat /dev/null$|wait$"
    r"|(cat|head|tail|wc|sort|uniq|cut|nl|column|less|more|ts)( -\S+| \+?\d+)*$"
    r"|git (status|log|diff)(?!.* --(exit-code|quiet|check|no-index))|gofmt(?!.* -d)|find (?!.*-exec)\.( -.*)?$"
    r"|(ruff|flake8|pylint) .*--exit-zero"
)
_IDLE_STATEMENT = re.compile(
    r"""|#.*|//.*|pass|import (sys|os)|True|(print|console\.log)\(('[^']*'|"[^"]*"|\d*)\)"""
    r"|(raise SystemExit|(sys\.|process\.|os\._)?exit)\(0?\)"
)


def is_one_of(call: Call, programs: str) -> bool:
    """`programs` is a pattern for the start of the command."""
    return any(re.match(rf"({programs})( |$)", " ".join(words), re.DOTALL) for words in spellings(call))


def inline_code(call: Call) -> str | None:
    """The program that an interpreter is given in the command itself."""
    if not is_one_of(call, r"python[\d.]*|node|ruby|perl|deno|bun") or call.program:
        return None
    flags = (at for at, word in enumerate(call.words[:-1]) if word in ("-c", "-e", "--eval"))
    return (
        None if call.tool else next((call.words[at + 1] for at in flags), call.written.here_document or None)
    )


def never_fails(call: Call, source: str | None) -> bool:
    """`source` is the text of its program, if that is known."""
    name, *rest = spellings(call)[0]
    if source is not None:
        return all(_IDLE_STATEMENT.fullmatch(each.strip()) for each in re.split(r"[;\n]", source))
    if name in ("sed", "awk"):
        given = [word for word in rest if not word.startswith("-")]
        return len(given) == 1 and not re.search(r"exit|[qQ] ?\d", given[0])
    if name in ("test", "["):
        return is_always_true(" ".join(rest).removesuffix(" ]"))
    if is_one_of(call, CHECKERS) and rest[-1:] in (["--version"], ["--help"]):
        return True
    return is_one_of(call, _NEVER_FAILS)


def is_always_true(test: str) -> bool:
    return bool(re.fullmatch(r"\w+|-n \w+|(\w+) (==?|-eq) \1|-[de] \.", test.replace('"', "").strip()))
