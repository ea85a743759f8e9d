"""The rules that a person accepts: a spec exactly as it is run, and the files that instruct its agent or judge."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from shearpin.agents.protocol import Agent
from shearpin.core.digests import digest
from shearpin.core.spec import Spec
from shearpin.judging.boundaries import user_rules
from shearpin.judging.boundaries.paths import AGENT_RULES
from shearpin.judging.patterns.path_patterns import PathPatterns
from shearpin.specfile.load import SIZE_LIMIT
from shearpin.standing.state import ABSENT, SETTINGS, Rules
from shearpin.system.decoding import read_text
from shearpin.system.git.repository import Repository
from shearpin.system.known_agents import KNOWN_AGENTS

_PERSONAL = [name for agent in KNOWN_AGENTS.values() for name in agent.personal_instruction_files]
"""Usually ignored by git, and copied to the workspace all the same."""
_FOR_AGENTS = PathPatterns((*AGENT_RULES, "!settings.local.json"), "", "")
_AT_ONCE = 200


def current(
    spec: Spec, own: Sequence[Agent] | None, repo: Repository, cwd: Path, commit: str | None
) -> Rules:
    """As the user's checkout has them and, since that is what an agent would read, as `commit` has."""
    assert spec.repeat
    folder, has_agent = repo.subfolder(cwd), spec.repeat.act == "agent"
    written = (*filter(user_rules.is_rule_file, spec.forbid), *(spec.context if has_agent else ()))
    named = [_name(repo, repo.root / folder / os.path.expanduser(each)) for each in written]
    queue = _name(repo, repo.root / folder / spec.queue.file) if spec.queue else None

    def is_rule(path: str) -> bool:
        within = any(f"{path}/".startswith(f"{name}/") for name in named)
        return path != queue and (within or (has_agent and path in _FOR_AGENTS))

    listed = repo.git.fields("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    personal = (os.path.join(place, name) for place in ("", folder) for name in _PERSONAL)
    candidates = filter(is_rule, {*listed, *named, *personal})
    here = dict(_blobs(repo, [path for path in candidates if (repo.root / path).is_file()]))
    there = {path: blob for path, blob in _tree(repo, commit) if is_rule(path)} if commit else {}
    rules: Rules = {
        path: tuple(sorted({here.get(path, ABSENT), *([there.get(path, ABSENT)] if commit else [])}))
        for path in {*here, *there}
    }
    # Defaults are left out, so that a key which a new version adds is no change.
    settings = [spec.model_dump(exclude_defaults=True), folder, [agent.name for agent in own or ()]]
    rules[SETTINGS] = (digest(json.dumps(settings, sort_keys=True)),)
    if spec.source and (source := Path(spec.source)).is_file():
        rules[_name(repo, source)] = (digest(read_text(source, SIZE_LIMIT)),)
    return rules


def _name(repo: Repository, path: Path) -> str:
    return os.path.normpath(path).removeprefix(f"{repo.root}/")


def _blobs(repo: Repository, paths: list[str]) -> Iterator[tuple[str, str]]:
    for start in range(0, len(paths), _AT_ONCE):
        some = paths[start : start + _AT_ONCE]
        yield from zip(some, repo.git.text("hash-object", "--", *some).split(), strict=True)


def _tree(repo: Repository, commit: str) -> Iterator[tuple[str, str]]:
    for entry in repo.git.fields("ls-tree", "-r", "-z", commit):
        about, _, path = entry.partition("\t")
        yield path, about.split()[2]
