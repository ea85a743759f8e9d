import os

import pytest
from toolbox import COVERAGE_PLUGIN, quick_node_env, toolchain_env

# These tools trust the times of files, so each move must meet the cache that its own baseline left.
OWN_BASELINE = {"mypy", "cargo"}


@pytest.fixture
def corpus_env(request, tmp_path, tmp_path_factory):
    """A function that returns what to add to `clean_env` for a project of the false-green corpus."""
    base = tmp_path_factory.getbasetemp()
    for_all_workers = base.parent if os.environ.get("PYTEST_XDIST_WORKER") else base

    def make(name):
        env = {}
        if name in ("tsc", "vitest"):
            env |= quick_node_env(tmp_path)
        if name in ("go", "cargo"):
            env |= toolchain_env(name)
        if name == "mypy":
            env |= request.getfixturevalue("warm_mypy")
        if name == "coverage":
            env |= COVERAGE_PLUGIN
        if name not in OWN_BASELINE:
            # fork_server.py reads this.
            env["SHARED_BASELINE"] = str(for_all_workers / f"baseline-{request.path.stem}-{name}")
        return env

    return make
