"""This module reads what a run's page needs besides the journal. The offline and the live page both use it."""

import os
from pathlib import Path

from shearpin.core.state import RunState
from shearpin.loop.review.notifications import list_secret_urls
from shearpin.loop.run_folder import NOTES_LIMIT, RunFolder
from shearpin.system.decoding import decode
from shearpin.system.files import read_untrusted
from shearpin.system.git.secret_scan import load_remembered_secrets
from shearpin.system.redactor import Redactor


def make_report_redactor(folder: RunFolder, state: RunState) -> Redactor:
    known_secrets = [*list_secret_urls(state.spec), *load_remembered_secrets(folder.store)]
    return Redactor(os.environ, Path(state.start.repo, state.start.folder), known_secrets)


def read_notes(folder: RunFolder) -> str:
    return decode(read_untrusted(folder.notes, NOTES_LIMIT) or b"")
