import gc
import os
import subprocess
import sys

import pytest
from hypothesis import settings
from project import COUNTING, PYTHON, Project

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# At the usual 700, a worker would keep searching all that the tests have imported for garbage.
gc.set_threshold(20_000)


def pytest_xdist_auto_num_workers():
    """One more than the cores, since the tests spend a part of their time waiting on processes and the disk."""
    return os.cpu_count() + 1


def pytest_collection_modifyitems(items):
    """The longest first, so that none of them runs alone at the end."""
    longest = ("test_openclaw.py", "test_examples.py", "test_real_projects.py")
    items.sort(key=lambda item: (item.path.name not in longest, not item.get_closest_marker("slow")))


def pytest_collection_finish():
    """What the tests have imported never becomes garbage, so later collections need not search it."""
    gc.freeze()


@pytest.fixture(scope="session")
def warm_mypy(tmp_path_factory):
    """What to add to an environment, so that mypy reads the standard library once for each worker.

    The cache is filled here, because the sandbox throws away what a check writes to it.
    """
    cache = tmp_path_factory.mktemp("mypy-cache")
    env = {"MYPY_CACHE_DIR": str(cache)}
    command = [sys.executable, "-m", "mypy", "--strict", "-c", "import dataclasses"]
    subprocess.run(command, cwd=cache, env=env, check=True)
    return env


@pytest.fixture
def project(tmp_path):
    """An empty folder, not yet a repository."""
    made = Project(tmp_path)
    yield made
    made.close()


@pytest.fixture
def counting(project):
    """A project whose distance is the number in the file `n`, which starts at 5."""
    return project.commit(COUNTING)


@pytest.fixture
def python(project):
    """A project with one failing and one passing test, and no .gitignore."""
    return project.commit(PYTHON)
