"""This module notices that a run's spec file has changed. A run keeps the spec that it started with."""

from pathlib import Path

from shearpin.core.digests import digest
from shearpin.core.spec import Spec
from shearpin.core.state import RunState
from shearpin.system.user_files import read_text_or_empty


def digest_spec_file(spec: Spec) -> str | None:
    if spec.source is None:
        return None
    return digest(read_text_or_empty(Path(spec.source)))


def explain_spec_change(state: RunState) -> str | None:
    """Return a warning if the spec's file is not as it was when the run started."""
    if state.start.source_digest in (None, digest_spec_file(state.spec)):
        return None
    return (
        f"{Path(state.spec.source or '').name} has changed since this run started, and the run keeps its old spec. "
        "To use the new one, start again with `shearpin run`."
    )
