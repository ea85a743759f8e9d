"""This module notices that a run's spec file has changed.

A run keeps the spec that it started with, except that a person who resumes it may allow more hosts.
"""

from collections.abc import Sequence
from pathlib import Path

from shearpin.core.digests import digest
from shearpin.core.errors import UsageError
from shearpin.core.spec import Spec
from shearpin.core.state import RunState
from shearpin.specfile.load import Flag, override_spec
from shearpin.specfile.syntax import parse_toml
from shearpin.system.sandbox import Sandbox
from shearpin.system.user_files import read_text_or_empty


def digest_spec_file(spec: Spec) -> str | None:
    if spec.source is None:
        return None
    return digest(read_text_or_empty(Path(spec.source)))


def explain_spec_change(state: RunState) -> str | None:
    """Return a warning if the spec's file is not as it was when the run started."""
    if not _has_file_changed(state):
        return None
    has_added_hosts = len(state.spec.network or ()) > len(state.start.spec.network or ())
    exception = ", apart from the added hosts" if has_added_hosts else ""
    return (
        f"{Path(state.spec.source or '').name} has changed since this run started, and the run keeps its old "
        f"spec{exception}. To use the new one, start again with `shearpin run`."
    )


def list_added_hosts(state: RunState, from_flags: Sequence[str], sandbox: Sandbox | None) -> tuple[str, ...]:
    """Return the entries that the run's `network` lacks, from the flags of `resume` and from the spec's file."""
    spec = state.spec
    if spec.network is None or sandbox is None:
        if from_flags:
            raise UsageError(
                "this run's network is open already; leave out --network, or start a new run with it"
            )
        return ()
    hosts = _validate(spec, Flag("--network", [*spec.network, *from_flags]))
    path = Path(spec.source or "")
    # An agent must not be able to allow itself a host.
    if _has_file_changed(state) and not sandbox.may_write(path):
        in_file = parse_toml(read_text_or_empty(path), path).get("network", [])
        hosts += _validate(spec, Flag(f"{path}: network", in_file))
    return tuple(host for host in dict.fromkeys(hosts) if host not in spec.network)


def _has_file_changed(state: RunState) -> bool:
    return state.start.source_digest not in (None, digest_spec_file(state.spec))


def _validate(spec: Spec, network: Flag) -> tuple[str, ...]:
    return override_spec(spec, {("network",): network}).network or ()
