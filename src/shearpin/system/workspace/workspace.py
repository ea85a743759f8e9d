"""This module builds a workspace and runs commands in it.

A workspace is a checkout with its own copy of the project's environment, so that the project's commands
work there as they do for the user. A job is one command that the keeper runs, such as a check or the agent.
"""

import os
import re
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from shearpin.core.errors import Interrupted, MachineError, ShearpinError
from shearpin.core.events import Snapshot
from shearpin.core.network_entries import NetworkEntry
from shearpin.core.regex import compile_lazily
from shearpin.core.spec import Spec
from shearpin.core.text import one_line
from shearpin.system.files import COPY_COMMAND, remove
from shearpin.system.git.runner import SUBMODULE_MODE, Git, IndexListing
from shearpin.system.git.snapshot_store import SnapshotStore
from shearpin.system.network import refusals
from shearpin.system.network.allow_list import AllowList
from shearpin.system.network.refusal_log import take_refusals
from shearpin.system.process.keeper import JobExit, Keeper
from shearpin.system.process.output_capture import OutputCapture
from shearpin.system.redactor import Redactor
from shearpin.system.sandbox import Sandbox
from shearpin.system.sandbox.advice import START_ERROR_PREFIXES, suggest_setting
from shearpin.system.sandbox.confinement import Confinement
from shearpin.system.sandbox.rule_confinement import RuleConfinement
from shearpin.system.workspace import temp_dirs, tool_trust
from shearpin.system.workspace.checkout import Checkout
from shearpin.system.workspace.copy_plan import CopyPlan, holds_packages
from shearpin.system.workspace.relocation import Relocation
from shearpin.system.workspace.stub_git import write_stub_git

OUTPUT_LIMIT = 8_000_000
"""The most bytes of a command's output that are kept."""
_CLOCK_LAG_NS = 20_000_000
"""The times of files may lag the system's clock by this much."""
# This matches the files that list a project's dependencies. A change to one of them makes `setup` run again.
_MANIFEST = compile_lazily(
    r"(^|/)("
    # Python
    r"pyproject\.toml|setup\.(py|cfg)|Pipfile|(requirements|constraints)[^/]*(/[^/]+)?\.(txt|in)"
    r"|[^/]*-requirements\.txt|environment\.ya?ml"
    # Node
    r"|package\.json|pnpm-workspace\.yaml|npm-shrinkwrap\.json"
    # Rust, Go, Ruby, PHP, Java and Elixir
    r"|Cargo\.toml|go\.(mod|sum|work)|Gemfile|composer\.json|pom\.xml|build\.gradle(\.kts)?|mix\.exs"
    # Lock files, such as `uv.lock`, `package-lock.json` and `bun.lockb`
    r"|[^/]*[.-]lock(b|file|\.json|\.yaml|\.toml)?|pylock[^/]*\.toml"
    # .NET and Deno
    r"|[^/]*\.csproj|deno\.jsonc?"
    r")$"
)
# This matches a path in a shell command that starts with `../`, `~/` or `$HOME/`.
_OUTWARD_PATH = compile_lazily(r"(?<![\w./-])(?:\.\.|~|\$HOME)/[^\s'\";|&()<>:]+")


class Workspace:
    def __init__(
        self,
        run_folder: Path,
        role: temp_dirs.Role,
        store: SnapshotStore,
        copy_plan: CopyPlan,
        keeper: Keeper,
        sandbox: Sandbox | None = None,
    ) -> None:
        self._role, self._copy_plan, self._keeper = role, copy_plan, keeper
        self._run_folder = run_folder
        self.created_at = time.time_ns() - _CLOCK_LAG_NS
        """When the workspace was created, in nanoseconds.

        If a file of the user's last changed before this time, the workspace's copy of it is up to date.
        """
        self.origin = Path(copy_plan.roots[0])
        """The root of the user's own checkout."""
        self.temp_dir = temp_dirs.create(run_folder, role.name, self.origin)
        """The temporary folder that holds the checkout and everything else of this workspace."""
        self.root = temp_dirs.locate_checkout(self.temp_dir, self.origin)
        self.folder, self.cwd = copy_plan.folder, self.root / copy_plan.folder
        self.submodules = copy_plan.submodules
        self.left_out = copy_plan.left_out
        """The git-ignored files and folders that are too large to copy."""
        self.carried = copy_plan.carried
        """The git-ignored files and folders that are copied whatever their size, because `carry` names them."""
        self.redactor = Redactor(copy_plan.variables, self.origin / copy_plan.folder, copy_plan.secrets)
        self.checkout = Checkout(store, self.root, run_folder / f"{role.name}.index")
        self._set_up_tree: str | None = None
        """The last tree for which `setup` is known to be up to date."""
        self._job_count = 0
        self._trees_run: set[str | None] = set()
        """The trees on which a job has run since the workspace was built."""

        self._copies = {self._locate_source(entry): self.root / entry for entry in copy_plan.entries}
        """Maps the user's path of each copied file or folder to the path of its copy in the workspace."""
        for number, venv in enumerate(copy_plan.outside_venvs):
            self._copies.setdefault(venv.resolve(), self.temp_dir / f"venv{number}")
        moves = {root: str(self.root) for root in copy_plan.roots}
        moves |= {
            str(old): str(new) for old, new in self._copies.items() if not old.is_relative_to(self.origin)
        }
        moves |= {str(venv): str(self._copies[venv.resolve()]) for venv in copy_plan.outside_venvs}
        self._relocate = Relocation(moves)
        """Rewrites the user's paths in a text, so that they lead to this workspace's copies."""

        self.env = dict(copy_plan.variables)
        for name, value in copy_plan.variables.items():
            if name != "HOME":
                self.env[name] = self._relocate(value)
        self.env["PWD"] = str(self.cwd)
        # mise and direnv trust a folder by its path, so extend their trust in the user's folder to this copy.
        self.env |= tool_trust.build_variables(copy_plan.trust, self.env, self.root, self.temp_dir)
        if "CARGO_TARGET_DIR" in self.env:
            # Give each workspace its own folder, because cargo would treat two checkouts that share one as
            # the same checkout.
            self.env["CARGO_TARGET_DIR"] = str(self.temp_dir / "cargo-target")

        self.advice: str | None = None
        """The setting that the user should change, if the sandbox made a job fail."""
        self.refused_hosts: tuple[str, ...] = ()
        """The entries to add to `network` to allow the connections that the latest job was refused."""
        self._was_refused = False
        self.sandbox: Confinement | None = None
        if sandbox:
            confinement = Confinement if sandbox.kind == "bubblewrap" else RuleConfinement
            self.sandbox = confinement(
                sandbox, self.temp_dir, store.path / "objects", role.hidden, role.providers
            )
            self.env = self.sandbox.filter_variables(self.env)

    @property
    def keeper(self) -> Keeper:
        """The keeper, through which Shearpin runs its own jobs without a sandbox."""
        return self._keeper

    @property
    def was_hindered_by_sandbox(self) -> bool:
        """True if the sandbox made some job fail, or refused one of its connections.

        Such a job's result is not reused, because the user would then miss the advice on which setting to
        change.
        """
        return bool(self.advice) or self._was_refused

    @property
    def has_private_folders(self) -> bool:
        """True if a job's writes to temporary folders and to an agent's settings stay in this workspace."""
        return bool(self.sandbox and self.sandbox.has_private_folders)

    def get_model_hosts(self, agent: str) -> Sequence[NetworkEntry]:
        return self._role.model_hosts.get(agent, ())

    @property
    def copy_plan(self) -> CopyPlan:
        return self._copy_plan

    @property
    def is_unused(self) -> bool:
        """True if no job has run since the workspace was built."""
        return not self._trees_run

    def has_run_only(self, tree: str) -> bool:
        """Return whether every job since the workspace was built ran on this tree."""
        return self._trees_run == {tree}

    def build(self, snapshot: Snapshot) -> None:
        """Fill the workspace with a snapshot and the user's environment, and meanwhile prepare its sandbox."""
        with ThreadPoolExecutor(1) as pool:
            preparation = pool.submit(self.sandbox.prepare_folders) if self.sandbox else None
            self._fill(snapshot)
        if preparation:
            preparation.result()

    def _fill(self, snapshot: Snapshot) -> None:
        self.root.mkdir(parents=True)
        tool_trust.write_settings(self._copy_plan.trust, self._copy_plan.variables, self.root, self.temp_dir)
        for source, copy in self._copies.items():
            self._copy(source, copy)
        for submodule in self._copy_plan.submodules:
            _detach_submodule(self.origin / submodule, self.root / submodule)
        # A sibling is a folder beside the user's checkout that a manifest depends on by path.
        for sibling in self._copy_plan.siblings:
            link = self.root.parent / sibling
            if not os.path.lexists(link):
                link.symlink_to(self.origin.parent / sibling)
        # The checkout comes last, so that every source file is newer than any build output that was copied.
        self.checkout.move(snapshot)

    def rebuild(self, snapshot: Snapshot) -> None:
        """Build the workspace again, with nothing that an earlier job left in it, in a cache or in /tmp."""
        self.checkout.clear()
        for leftover in self.temp_dir.iterdir():
            remove(leftover)
        if self.sandbox:
            self.sandbox.forget_writes()
        self._set_up_tree = None
        self._trees_run.clear()
        self.build(snapshot)

    def start_early_scan(self) -> None:
        """Start to scan for what jobs have changed, while other work goes on.

        The checkout must undo those changes when it next moves to a snapshot. A later job makes the scan
        stale. In a sandbox, only this workspace's jobs count, since no others can write here. Without
        one, any job counts.
        """
        if self.sandbox:
            self.checkout.scan_early(lambda: self._job_count)
        else:
            self.checkout.scan_early(lambda: self._keeper.job_count)

    def run_shell(
        self,
        command: str,
        timeout: float,
        env: Mapping[str, str] | None = None,
        cancel: Callable[[], object] = lambda: None,
    ) -> tuple[JobExit, str]:
        """Run one of the project's commands. Return how it ended, and its output with secrets redacted.

        `cancel` is called about ten times a second, and ends the command by returning a true value.
        """
        self.cwd.mkdir(parents=True, exist_ok=True)
        output = OutputCapture(OUTPUT_LIMIT)
        while True:
            argv = self.confine(["/bin/sh", "-c", self.localise_paths(command)])
            job_exit = self._keeper.run(
                argv, cwd=self.cwd, env=env or self.env, timeout=timeout, stdout=output, cancel=cancel
            )
            self.record_refusals()
            if job_exit.kill_reason == "stopped":
                raise Interrupted
            # The keeper kills a job while this process is suspended. That says nothing about the snapshot, so
            # the job is run again.
            if job_exit.kill_reason != "lost":
                break
            output = OutputCapture(OUTPUT_LIMIT)
        self.require_gate_survived(job_exit)
        text = self.redactor.redact(output.text())
        if job_exit.status != 0:
            self.diagnose(text)
        return job_exit, text

    def confine(
        self, argv: Sequence[str], settings: Sequence[Path] = (), model_hosts: Sequence[NetworkEntry] = ()
    ) -> list[str]:
        """Return the command line that runs a job, in the sandbox if there is one. Call `record_refusals` after the job.

        The last two arguments are given only for an agent. `settings` are the folders that hold the agent's
        own settings, and `model_hosts` are the hosts that this agent may reach but other jobs may not.
        """
        self._job_count += 1
        self._trees_run.add(self.checkout.current_snapshot.tree if self.checkout.current_snapshot else None)
        if not self.sandbox:
            return list(argv)
        return self.sandbox.wrap(argv, settings, model_hosts)

    def record_refusals(self, model_hosts: Sequence[NetworkEntry] | None = None) -> None:
        """Add the hosts that the gate refused during the latest job to the run's list of refused hosts.

        `model_hosts` is None if the job was not an agent.
        """
        self.refused_hosts = ()
        if not self.sandbox or not (targets := take_refusals(self.sandbox.refusal_log)):
            return
        asker = refusals.CHECK
        if model_hosts is not None:
            asker = refusals.EXAMINER if self._role.name == temp_dirs.EXAMINER.name else refusals.AGENT
        allowed = AllowList(self.sandbox.list_allowed_hosts(model_hosts or ()) or ())
        self.refused_hosts = refusals.record_refusals(
            self._run_folder, asker, targets, allowed, self.redactor
        )
        self._was_refused = True

    def require_gate_survived(self, job_exit: JobExit) -> None:
        """Raise if a job ended because its network gate was killed, which must not look like a failing check.

        The gate is the process that relays a sandboxed job's connections. If a signal kills the job, the
        gate exits with a positive status, as a shell does. So a negative status means that the gate
        itself was killed.
        """
        if self.sandbox and self.sandbox.is_network_closed and (job_exit.status or 0) < 0:
            raise MachineError(
                "the sandbox's network gate was killed, and the command that it served ended with it"
            )

    def save_downloads(self, baseline: Snapshot) -> None:
        """Keep what jobs added to the caches for later runs, provided that only the baseline's code has run."""
        is_agents_workspace = not self._role.trusted
        if is_agents_workspace or not self.has_run_only(baseline.tree):
            return
        if not self.sandbox or not self.sandbox.has_downloads():
            return
        # Save nothing if an agent wrote the baseline, as when the run starts from another run's branch or
        # from a plan. Read two commits, because the top one may be the user's uncommitted work.
        messages = self.checkout.store.git.text("log", "-2", "--format=%B", baseline.commit)
        has_agents_commit = "\nShearpin-Run: " in messages
        if not has_agents_commit:
            self.sandbox.save_downloads()

    def diagnose(self, output: str) -> None:
        """Check whether the sandbox caused a job's failure, and if so set `advice` or raise `MachineError`.

        The job is never retried without the sandbox.
        """
        if not self.sandbox:
            return
        self.advice = self.advice or suggest_setting(output)
        if output.startswith(START_ERROR_PREFIXES):
            # A sandbox that did not start must not look like a check that fails. But any job can print that
            # prefix, so an empty job is run to make sure.
            empty_job = self.confine(["/bin/sh", "-c", ":"])
            job_exit = self._keeper.run(
                empty_job, cwd=self.temp_dir, env={}, timeout=60, stdout=OutputCapture(0)
            )
            if job_exit.status:
                raise MachineError(
                    f"the sandbox cannot start ({one_line(output)}); see --writable and --sandbox"
                )

    def list_advice(self, spec: Spec) -> list[str]:
        """Return `advice`, and a message for each host that any job of the run was refused."""
        return [*filter(None, [self.advice]), *refusals.describe_refusals(self._run_folder, spec)]

    @contextmanager
    def add_refusals_to_errors(self, spec: Spec) -> Iterator[None]:
        """Add the refused hosts to the message of any Shearpin error that is raised inside the block.

        A refused connection may have caused the error, and the command then ends without a report to list
        them.
        """
        try:
            yield
        except ShearpinError as error:
            error.args = ("\n".join([str(error), *refusals.describe_refusals(self._run_folder, spec)]),)
            raise

    def set_up(self, command: str | None, timeout: float) -> tuple[JobExit, str] | None:
        """Run `setup`, unless it has run since the last change to a manifest. If it fails, return its exit and output."""
        snapshot, store = self.checkout.current_snapshot, self.checkout.store
        assert snapshot
        if command is None or self._set_up_tree == snapshot.tree:
            return None
        if self._set_up_tree is None or any(
            _MANIFEST.search(change.path) for change in store.list_changes(self._set_up_tree, snapshot.tree)
        ):
            self._set_up_tree = None
            job_exit, output = self.run_shell(command, timeout)
            if job_exit.status != 0:
                return job_exit, output
            # Keep the files that `setup` created, without counting them as a change, and undo its other edits.
            self.checkout.keep_untracked()
            self.checkout.move(snapshot)
        self._set_up_tree = snapshot.tree
        return None

    def localise_paths(self, command: str) -> str:
        """Rewrite the paths in a command, so that the command works in the workspace.

        A path to something that was copied then leads to the copy. A relative path that leaves the
        project leads to the user's own file.
        """
        return self._relocate(self.make_paths_absolute(command))

    def make_paths_absolute(self, command: str, exists: Callable[[str], bool] = os.path.exists) -> str:
        """Make paths such as `../data` absolute, if they lead to something outside the project."""

        def make_absolute(match: re.Match[str]) -> str:
            expanded = os.path.expanduser(match[0].replace("$HOME", "~"))
            path = os.path.normpath(self.origin / self._copy_plan.folder / expanded)
            if expanded.startswith("/"):
                # The shell expands `~` and `$HOME` itself, so such a path matters only if it has been copied.
                needs_rewriting = self._relocate(path) != path
            else:
                is_outside = not Path(os.path.normpath(self.cwd / expanded)).is_relative_to(self.root)
                # Leave the path as it is if the new one has a space, at which the shell might split it.
                needs_rewriting = is_outside and exists(path) and " " not in self._relocate(path)
            if needs_rewriting:
                return path
            return match[0]

        return _OUTWARD_PATH.sub(make_absolute, command)

    def leads_to_origin(self, text: str) -> bool:
        """Return True if `localise_paths` would rewrite an absolute path into the user's checkout in this text."""
        return self._relocate(text).count(str(self.root)) > text.count(str(self.root))

    def _locate_source(self, entry: str) -> Path:
        path = self.origin / entry
        if holds_packages(path) and path.is_dir():
            # Copy the folder and not a link to it. Writing through a link would change the user's packages.
            return path.resolve()
        return path

    def _copy(self, source: Path, copy: Path) -> None:
        copy.parent.mkdir(parents=True, exist_ok=True)
        if source.is_symlink() or source.is_file():
            shutil.copy2(source, copy, follow_symlinks=False)
        elif source.is_dir():
            output = OutputCapture(2000)
            argv = [*COPY_COMMAND, str(source), str(copy)]
            job_exit = self._keeper.run(
                argv, cwd=self.temp_dir, env={"PATH": os.defpath}, timeout=3600, stdout=output
            )
            if job_exit.kill_reason == "stopped":
                raise Interrupted
            if job_exit.status != 0:
                raise MachineError(f"could not copy {source} to a checkout: {one_line(output.text(), 400)}")
            if (copy / ".git").is_file():
                # Remove a `.git` file, as a linked worktree has, because it points to the
                # user's own git directory.
                remove(copy / ".git")
        else:
            return
        self._relocate.fix_copy(source, copy)


def _detach_submodule(source: Path, copy: Path) -> None:
    """Give the copy of a submodule, and of each submodule within it, a `.git` that is not the user's."""
    git = Git.for_user_repository(source)
    arguments = ("--path-format=absolute", "--git-common-dir", "--git-path", "index", "HEAD")
    git_dir, index, commit = git.text("rev-parse", *arguments).split("\n")
    write_stub_git(copy, Path(git_dir), commit, Path(index))
    for path in IndexListing(git).list_paths(SUBMODULE_MODE):
        if (source / path / ".git").exists():
            _detach_submodule(source / path, copy / path)
