"""Check the source for the kinds of dense code that ruff does not count.

Usage: check_readability.py [PATH...]. The default path is `src`.
"""

import ast
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from radon.visitors import ComplexityVisitor

# Unlike ruff's C901, radon also counts conditional expressions, comprehensions, `and` and `or`.
MAX_COMPLEXITY = 20
MAX_CONDITIONALS_PER_1000_LINES = 12


def find_complex_functions(path: Path, tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            complexity = ComplexityVisitor.from_ast(node).functions[0].complexity
            if complexity > MAX_COMPLEXITY:
                yield (
                    f"{path}:{node.lineno}: {node.name} has a complexity of {complexity}, "
                    f"and the limit is {MAX_COMPLEXITY}. Split it into named steps."
                )


def list_conditionals(tree: ast.AST) -> list[ast.IfExp]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.IfExp)]


def find_nested_conditionals(path: Path, tree: ast.Module) -> Iterator[str]:
    for node in list_conditionals(tree):
        if len(list_conditionals(node)) > 1:
            yield f"{path}:{node.lineno}: one conditional expression is inside another. Use `if` statements."


def find_shared_class_names(trees: dict[Path, ast.Module]) -> Iterator[str]:
    places = defaultdict(list)
    for path, tree in trees.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.ClassDef):
                places[node.name.lstrip("_")].append(f"{path}:{node.lineno}")
    for name, found in places.items():
        if len(found) > 1:
            yield f"{' and '.join(found)}: these classes are all named {name} or _{name}. Give each a name of its own."


def main(roots: list[Path]) -> int:
    paths = [path for root in roots for path in (sorted(root.rglob("*.py")) or [root])]
    sources = {path: path.read_text(encoding="utf-8") for path in paths}
    trees = {path: ast.parse(source) for path, source in sources.items()}

    problems = list(find_shared_class_names(trees))
    for path, tree in trees.items():
        problems += find_complex_functions(path, tree)
        problems += find_nested_conditionals(path, tree)

    conditionals = sum(len(list_conditionals(tree)) for tree in trees.values())
    lines = sum(source.count("\n") for source in sources.values())
    rate = 1000 * conditionals / lines
    print(f"There are {conditionals} conditional expressions in {lines} lines, or {rate:.1f} in 1,000.")
    if rate > MAX_CONDITIONALS_PER_1000_LINES:
        problems.append(
            f"The limit is {MAX_CONDITIONALS_PER_1000_LINES} in 1,000. Use `if` statements instead."
        )

    for problem in problems:
        print(problem)
    return int(bool(problems))


if __name__ == "__main__":
    sys.exit(main([Path(root) for root in sys.argv[1:] or ["src"]]))
