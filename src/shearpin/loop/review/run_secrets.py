"""This module makes the redactor for showing a run's files to people."""

import os
from pathlib import Path

from shearpin.core.state import RunState
from shearpin.loop.review.notifications import list_secret_urls
from shearpin.system.git.secret_scan import load_remembered_secrets
from shearpin.system.git.snapshot_store import SnapshotStore
from shearpin.system.redactor import Redactor


def make_run_redactor(state: RunState, store: SnapshotStore) -> Redactor:
    """Return a redactor that also knows the secrets that were found in the run's commits.

    A redactor normally learns secrets from the environment variables, but those may have changed since
    the run.
    """
    secrets = [*list_secret_urls(state.spec), *load_remembered_secrets(store)]
    return Redactor(os.environ, Path(state.start.repo, state.start.folder), secrets)
