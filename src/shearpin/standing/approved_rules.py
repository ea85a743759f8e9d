"""This module takes the digests of the rules that a person accepts for a standing loop.

The rules are the spec exactly as it is run, and the files that instruct its agent or its judge. `Rules` maps
each file's path to its digests: two if the checkout and the commit differ, and otherwise one. The spec as it
is run, with its flags, has the key `SETTINGS`.
"""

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

_PERSONAL_FILES = [name for agent in KNOWN_AGENTS.values() for name in agent.personal_instruction_files]
"""A user's personal instruction files. They are listed by name, because git ignores them but agents read them."""
# Claude Code rewrites `settings.local.json` whenever its user grants a permission, so that file needs no approval.
_AGENT_INSTRUCTIONS = PathPatterns((*AGENT_RULES, "!settings.local.json"))
_PATHS_PER_COMMAND = 200


def read_rules(
    spec: Spec, custom_agents: Sequence[Agent] | None, repo: Repository, cwd: Path, commit: str | None
) -> Rules:
    """Return the digests of the rules in the user's checkout, and of those in `commit`, which an agent would read."""
    folder = repo.locate_subfolder(cwd)
    rules = _hash_rule_files(spec, repo, folder, commit)
    # Defaults are left out, so that a key that a new release adds does not count as a change.
    settings = [spec.model_dump(exclude_defaults=True), folder, [agent.name for agent in custom_agents or ()]]
    rules[SETTINGS] = (digest(json.dumps(settings, sort_keys=True)),)
    if spec.source and Path(spec.source).is_file():
        source = Path(spec.source)
        rules[_make_relative(repo, source)] = (digest(read_text(source, SIZE_LIMIT)),)
    return rules


def _hash_rule_files(spec: Spec, repo: Repository, folder: str, commit: str | None) -> Rules:
    """Hash the files that instruct the judge or the agent.

    The judge's are the ast-grep rule files that `forbid` names. The agent's are the `context` documents
    and instruction files such as `AGENTS.md`. They are left out if the loop only notifies.
    """
    assert spec.repeat
    has_agent = spec.repeat.act == "agent"
    entries = [entry for entry in spec.forbid if user_rules.is_rule_file(entry)]
    if has_agent:
        entries += spec.context
    spec_paths = [_make_relative(repo, repo.root / folder / os.path.expanduser(entry)) for entry in entries]
    queue_path = None
    if spec.queue:
        queue_path = _make_relative(repo, repo.root / folder / spec.queue.file)

    def is_rule_file(path: str) -> bool:
        if path == queue_path:
            return False
        if has_agent and path in _AGENT_INSTRUCTIONS:
            return True
        return any(f"{path}/".startswith(f"{spec_path}/") for spec_path in spec_paths)

    candidates = {
        *repo.git.read_fields("ls-files", "-z", "--cached", "--others", "--exclude-standard"),
        *spec_paths,
    }
    for name in _PERSONAL_FILES:
        candidates |= {name, os.path.join(folder, name)}
    paths = [path for path in candidates if is_rule_file(path) and (repo.root / path).is_file()]
    versions = [dict(_hash_files(repo, paths))]
    if commit:
        versions.append({path: blob for path, blob in _list_tree(repo, commit) if is_rule_file(path)})

    rules: Rules = {}
    for path in set().union(*versions):
        rules[path] = tuple(sorted({hashes.get(path, ABSENT) for hashes in versions}))
    return rules


def _make_relative(repo: Repository, path: Path) -> str:
    return os.path.normpath(path).removeprefix(f"{repo.root}/")


def _hash_files(repo: Repository, paths: list[str]) -> Iterator[tuple[str, str]]:
    for start in range(0, len(paths), _PATHS_PER_COMMAND):
        batch = paths[start : start + _PATHS_PER_COMMAND]
        yield from zip(batch, repo.git.text("hash-object", "--", *batch).split(), strict=True)


def _list_tree(repo: Repository, commit: str) -> Iterator[tuple[str, str]]:
    for entry in repo.git.read_fields("ls-tree", "-r", "-z", commit):
        metadata, _, path = entry.partition("\t")
        _mode, _kind, blob = metadata.split()
        yield path, blob
