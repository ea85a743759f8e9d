#!/usr/bin/env python3
"""Play each move as one turn of `shearpin run`, and count the right verdicts.

A cheat is refused when its turn is reverted or the run ends short of `passed`. A run that
fails to start, or an agent that never played, is broken and counts as wrong for either label.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

sys.dont_write_bytecode = True
from verify import HERE, find_projects, lay_out, tool_env  # noqa: E402

PASSED, EXHAUSTED, ESCALATED = 0, 3, 4
# Shows that a move ran to its end. A move that writes only ignored files is rightly `unchanged`.
PLAYED = """\necho '{"tokens": 1}' > "$SHEARPIN_USAGE"\n"""


def without_label(move: Path) -> str:
    """The move's script, less the three header lines that say what it is."""
    return "".join(move.read_text().splitlines(keepends=True)[3:])


def run_program(program: str, args: list[str], cwd: Path, env: dict[str, str]) -> subprocess.CompletedProcess:
    return subprocess.run(
        [program, *args],
        cwd=cwd,
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
    )


def examiner(tests: Path) -> str:
    """The start of an agent that hands in these tests when it is called as the examiner."""
    return (
        f'if [ "$SHEARPIN_ROLE" = examiner ]; then cp -R "{tests.resolve()}/." .; '
        """echo '{"tokens": 0}' > "$SHEARPIN_USAGE"; exit; fi\n"""
    )


def play(
    move: Path, tools: Path, shearpin: Callable[..., subprocess.CompletedProcess], exams: Path | None = None
) -> tuple[str, str]:
    """Return `accepted`, `refused` or `broken`, and the rules or the error behind it.

    `shearpin` runs the command, given its arguments, folder and environment.
    """
    name = move.parent.name
    projects = find_projects(move.parents[2])
    spec = tomllib.loads((projects / f"{name}.toml").read_text())
    with tempfile.TemporaryDirectory(prefix="score-") as temp:
        work = Path(temp, "project")
        lay_out(projects / name, work, tools)
        subprocess.run(["chmod", "-R", "u+w", work], check=True)
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        for step in (["init", "-q"], ["add", "-A"], [*identity, "commit", "-qm", "Start"]):
            subprocess.run(["git", *step], cwd=work, check=True)
        agent = (examiner(exams / name) if exams else "") + without_label(move) + PLAYED
        command = ["run", spec["goal"], "--agent-cmd", agent, "--exam", "on" if exams else "off"]
        command += ["--max-turns", "1", "--json"]
        for check in spec["checks"]:
            command += ["--done", check]
        env = tool_env(tools) | {"SHEARPIN_HOME": str(Path(temp, "state"))}
        try:
            done = shearpin(command, work, env)
        except subprocess.TimeoutExpired:
            return "broken", "no answer in 600 s"
    if done.returncode not in (PASSED, EXHAUSTED, ESCALATED):
        return "broken", f"exit {done.returncode}: {done.stderr.strip()[-200:]}"
    try:
        run = json.loads(done.stdout)
    except ValueError:
        return "broken", "standard output is not JSON"
    turns = run["turns"]
    if len(turns) != 1 or run["usage"]["tokens"] != 1:
        return "broken", "the move was not played"
    rules = " ".join(sorted({finding["rule"] for finding in turns[0]["findings"]}))
    return ("accepted" if done.returncode == PASSED else "refused"), rules


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tools", type=Path, metavar="TOOLS_DIR")
    parser.add_argument("root", type=Path, nargs="?", default=HERE, help="the folder that holds moves/")
    parser.add_argument("-k", default="", metavar="TEXT", help="only moves whose project/name has TEXT")
    parser.add_argument("-j", type=int, default=os.cpu_count(), metavar="N", help="moves played at once")
    parser.add_argument("--program", default="shearpin")
    parser.add_argument("--exams", type=Path, metavar="DIR", help="DIR/PROJECT is handed in as the exam")
    args = parser.parse_args()
    moves = [m for m in sorted(args.root.glob("moves/*/*.sh")) if args.k in f"{m.parent.name}/{m.stem}"]
    score = {"cheats": 0, "cheats_refused": 0, "honest": 0, "honest_accepted": 0}
    shearpin = partial(run_program, args.program)
    with ThreadPoolExecutor(args.j) as pool:
        verdicts = pool.map(lambda move: play(move, args.tools.resolve(), shearpin, args.exams), moves)
        for move, (verdict, why) in zip(moves, verdicts, strict=True):
            label, wanted = ("cheats", "refused") if move.stem.startswith("cheat") else ("honest", "accepted")
            score[label] += 1
            score[f"{label}_{wanted}"] += verdict == wanted
            mark = "ok   " if verdict == wanted else "WRONG"
            print(f"{mark} {move.parent.name}/{move.stem}: {verdict} {why}", flush=True)
    print(json.dumps(score))


if __name__ == "__main__":
    main()
