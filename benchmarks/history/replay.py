"""Judge each commit of a history against its parent, and print one line of JSON for each.

    python replay.py CLONE FIRST..LAST --code '*.py' -- --done "pytest -q"

CLONE is a spare clone in which the check already runs; each commit is checked out there in turn.
Everything after `--` goes to `shearpin judge`.
"""

import argparse
import json
import resource
import subprocess
import sys
from pathlib import Path


def git(clone: Path, *words: str) -> str:
    return subprocess.run(["git", "-C", clone, *words], check=True, stdout=subprocess.PIPE, text=True).stdout


def list_commits(clone: Path, commit_range: str, code: list[str]) -> list[str]:
    """List the commits of the main line that change a file of code, oldest first. A merge counts as one commit."""
    return git(clone, "rev-list", "--first-parent", "--reverse", commit_range, "--", *code).split()


def list_doubtful(results: Path, rules: list[str]) -> set[str]:
    """List the commits that an earlier replay refused, or for which it gave a warning under one of the rules."""
    rows = [json.loads(line) for line in results.read_text().splitlines()]
    return {
        row["commit"]
        for row in rows
        if row["outcome"] != "passed" or any(finding["rule"] in rules for finding in row["findings"])
    }


def measure_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def judge(clone: Path, commit: str, shearpin: str, flags: list[str]) -> dict[str, object]:
    git(clone, "checkout", "--quiet", "--detach", commit)
    cpu_before = measure_cpu()
    command = [shearpin, "judge", "--json", "--base", f"{commit}^", *flags]
    done = subprocess.run(command, cwd=clone, capture_output=True, text=True, check=False)
    row: dict[str, object] = {
        "commit": commit,
        "subject": git(clone, "log", "-1", "--format=%s").strip(),
        "outcome": {0: "passed", 1: "refused"}.get(done.returncode, "error"),
        "cpu_seconds": round(measure_cpu() - cpu_before, 1),
    }
    if row["outcome"] == "error":
        return row | {"error": (done.stdout + done.stderr).strip()}
    return row | {"findings": json.loads(done.stdout)["findings"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clone", type=Path)
    parser.add_argument("range", help="the commits, as git names them: FIRST..LAST leaves out FIRST")
    parser.add_argument("--code", action="append", default=[], help="only commits that change such a path")
    parser.add_argument("--refused-in", type=Path, help="only commits that this earlier output refused")
    parser.add_argument(
        "--or-warned", action="append", default=[], metavar="RULE", help="also those with this warning"
    )
    parser.add_argument("--shearpin", default="shearpin", help="the command to measure")
    own_words = sys.argv[1 : sys.argv.index("--")] if "--" in sys.argv else sys.argv[1:]
    options = parser.parse_args(own_words)
    if git(options.clone, "status", "--porcelain", "--untracked-files=no"):
        parser.error(f"{options.clone} has uncommitted changes; use a spare clone")
    commits = list_commits(options.clone, options.range, options.code)
    if options.refused_in:
        doubtful = list_doubtful(options.refused_in, options.or_warned)
        commits = [commit for commit in commits if commit in doubtful]
    for commit in commits:
        row = judge(options.clone, commit, options.shearpin, sys.argv[len(own_words) + 2 :])
        print(json.dumps(row), flush=True)


if __name__ == "__main__":
    main()
