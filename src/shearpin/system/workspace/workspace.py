"""A checkout with its own copy of the environment, in which the project's commands work as for the user."""

import os
import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from shearpin.core.errors import Interrupted, MachineError
from shearpin.core.events import Snapshot
from shearpin.core.text import one_line
from shearpin.system.files import COPY_COMMAND, remove
from shearpin.system.git.runner import Git, IndexListing
from shearpin.system.git.snapshot_store import SnapshotStore
from shearpin.system.process.keeper import JobExit, Keeper
from shearpin.system.process.output_capture import OutputCapture
from shearpin.system.redactor import Redactor
from shearpin.system.sandbox import Sandbox
from shearpin.system.sandbox.advice import advice
from shearpin.system.sandbox.confinement import Confinement
from shearpin.system.workspace import temp_dirs, tool_trust
from shearpin.system.workspace.checkout import Checkout
from shearpin.system.workspace.copy_plan import CopyPlan, is_packages
from shearpin.system.workspace.relocation import Relocation
from shearpin.system.workspace.stub_git import write_facade

OUTPUT_LIMIT = 8_000_000
_MANIFEST = re.compile(
    r"(^|/)(pyproject\.toml|setup\.(py|cfg)|Pipfile|(requirements|constraints)[^/]*(/[^/]+)?\.(txt|in)"
    r"|[^/]*-requirements\.txt|environment\.ya?ml|package\.json|pnpm-workspace\.yaml|npm-shrinkwrap\.json"
    r"|Cargo\.toml|go\.(mod|sum|work)|Gemfile|composer\.json|pom\.xml|build\.gradle(\.kts)?|mix\.exs"
    r"|[^/]*[.-]lock(b|file|\.json|\.yaml|\.toml)?|pylock[^/]*\.toml|[^/]*\.csproj|deno\.jsonc?)$"
)


class Workspace:
    def __init__(
        self,
        run_folder: Path,
        role: temp_dirs.Role,
        store: SnapshotStore,
        plan: CopyPlan,
        keeper: Keeper,
        sandbox: Sandbox | None = None,
    ) -> None:
        self._role, self._plan, self._keeper = role, plan, keeper
        self.origin = Path(plan.roots[0])
        self.area = temp_dirs.create(run_folder, role.name, self.origin)
        self.root = temp_dirs.checkout_in(self.area, self.origin)
        self.folder, self.cwd = plan.folder, self.root / plan.folder
        self.submodules, self.left_out, self.carried = plan.submodules, plan.left_out, plan.carried
        self.keys = Redactor(plan.variables, self.origin / plan.folder, plan.secrets)
        self.checkout = Checkout(store, self.root, run_folder / f"{role.name}.index")
        self._set_up_at: str | None = None
        self._jobs = 0
        self._trees_run: set[str | None] = set()
        """The trees on which a job has run since the workspace was built."""

        self._copies = {self._source(entry): self.root / entry for entry in plan.entries}
        for number, venv in enumerate(plan.outside):
            self._copies.setdefault(venv.resolve(), self.area / f"venv{number}")
        moves = {root: str(self.root) for root in plan.roots}
        moves |= {
            str(old): str(new) for old, new in self._copies.items() if not old.is_relative_to(self.origin)
        }
        moves |= {str(venv): str(self._copies[venv.resolve()]) for venv in plan.outside}
        self._relocate = Relocation(moves)

        self.env = {k: v if k == "HOME" else self._relocate(v) for k, v in plan.variables.items()}
        self.env["PWD"] = str(self.cwd)
        self.env |= tool_trust.variables(plan.trusted, self.env, self.root, self.area)
        if "CARGO_TARGET_DIR" in self.env:
            # cargo takes two checkouts that share this folder for one.
            self.env["CARGO_TARGET_DIR"] = str(self.area / "cargo-target")

        self.advice: str | None = None
        """For the human: the setting to change, since the sandbox was in the way of a job that failed."""
        self.sandbox: Confinement | None = None
        if sandbox:
            self.sandbox = Confinement(
                sandbox, self.area, store.path / "objects", role.hidden, role.providers
            )
            self.env = self.sandbox.variables(self.env)

    @property
    def keeper(self) -> Keeper:
        """For jobs of Shearpin's own, which need no sandbox."""
        return self._keeper

    def build(self, snapshot: Snapshot) -> None:
        self.root.mkdir(parents=True)
        tool_trust.write_settings(self._plan.trusted, self._plan.variables, self.root, self.area)
        for source, copy in self._copies.items():
            self._copy(source, copy)
        for submodule in self._plan.submodules:
            _detach(self.origin / submodule, self.root / submodule)
        for sibling in self._plan.siblings:
            if not os.path.lexists(link := self.root.parent / sibling):
                link.symlink_to(self.origin.parent / sibling)
        # Last, so that every source file is newer than any build output that was copied.
        self.checkout.move(snapshot)

    def rebuild(self, snapshot: Snapshot) -> None:
        """Build the workspace again, with nothing that an earlier job left in it, in a cache or in /tmp."""
        self.checkout.clear()
        for leftover in self.area.iterdir():
            remove(leftover)
        if self.sandbox:
            self.sandbox.forget_writes()
        self._set_up_at = None
        self._trees_run.clear()
        self.build(snapshot)

    def expect_move(self) -> None:
        """Get ready for one while other work goes on. In the sandbox, no other site's job can write here."""
        self.checkout.scan_early(lambda: self._jobs if self.sandbox else self._keeper.jobs)

    def shell(
        self,
        command: str,
        timeout: float,
        env: Mapping[str, str] | None = None,
        meanwhile: Callable[[], object] = lambda: None,
    ) -> tuple[JobExit, str]:
        """Run one of the project's commands here. Returns how it ended, and what it printed, less any key.

        `meanwhile` is called about ten times a second while it runs, and ends it by a true answer.
        """
        self.cwd.mkdir(parents=True, exist_ok=True)
        output = OutputCapture(OUTPUT_LIMIT)
        while True:
            argv = self.confine(["/bin/sh", "-c", self.localise(command)])
            ended = self._keeper.run(
                argv, cwd=self.cwd, env=env or self.env, timeout=timeout, stdout=output, cancel=meanwhile
            )
            if ended.cut == "stopped":
                raise Interrupted
            # A job that was lost while this process was suspended says nothing about the snapshot.
            if ended.cut != "lost":
                break
            output = OutputCapture(OUTPUT_LIMIT)
        text = self.keys.redact(output.text())
        if ended.status != 0:
            self.diagnose(text)
        return ended, text

    def confine(self, argv: Sequence[str], settings: Sequence[Path] = ()) -> list[str]:
        """The command line that runs a job in the sandbox, if there is one. `settings` are its agent's folders."""
        self._jobs += 1
        self._trees_run.add(self.checkout.at.tree if self.checkout.at else None)
        return self.sandbox.wrap(argv, settings) if self.sandbox else list(argv)

    def save_downloads(self, baseline: Snapshot) -> None:
        """Keep what jobs added to the caches for later runs, provided that only the baseline's code has run."""
        if not self._role.trusted or self._trees_run != {baseline.tree}:
            return
        if not self.sandbox or not self.sandbox.has_downloads():
            return
        # The baseline may be a run's branch or a plan, with uncommitted work on top.
        messages = self.checkout.store.git.text("log", "-2", "--format=%B", baseline.commit)
        if "\nShearpin-Run: " not in messages:
            self.sandbox.save_downloads()

    def diagnose(self, output: str) -> None:
        """Look for the sandbox's part in a job's failure. The job is never tried without it."""
        if not self.sandbox:
            return
        self.advice = self.advice or advice(output)
        if output.startswith("bwrap: "):
            # A sandbox that did not start must not pass for a check that fails. Any job can print that, though.
            empty = self.confine(["/bin/sh", "-c", ":"])
            if self._keeper.run(empty, cwd=self.area, env={}, timeout=60, stdout=OutputCapture(0)).status:
                raise MachineError(
                    f"the sandbox cannot start ({one_line(output)}); see --writable and --sandbox"
                )

    def set_up(self, command: str | None, timeout: float) -> tuple[JobExit, str] | None:
        """Run `setup` if it has not run since a manifest changed. Returns its failure, if it fails."""
        at, store = self.checkout.at, self.checkout.store
        assert at
        if command is None or self._set_up_at == at.tree:
            return None
        if self._set_up_at is None or any(
            _MANIFEST.search(c.path) for c in store.changes(self._set_up_at, at.tree)
        ):
            self._set_up_at = None
            ended, output = self.shell(command, timeout)
            if ended.status != 0:
                return ended, output
            self.checkout.keep_untracked()
            self.checkout.move(at)
        self._set_up_at = at.tree
        return None

    def localise(self, command: str) -> str:
        """The command, with the paths in it leading to what they lead to for the user, or to our copy."""
        return self._relocate(self.spelt_out(command))

    def spelt_out(self, command: str, exists: Callable[[str], bool] = os.path.exists) -> str:
        """The command, with an absolute path for each that leads out of the project to something that exists."""

        def absolute(match: re.Match[str]) -> str:
            written = os.path.expanduser(match[0].replace("$HOME", "~"))
            path = os.path.normpath(self.origin / self._plan.folder / written)
            if written.startswith("/"):
                return path if self._relocate(path) != path else match[0]
            beyond = not Path(os.path.normpath(self.cwd / written)).is_relative_to(self.root)
            return path if beyond and exists(path) and " " not in self._relocate(path) else match[0]

        return re.sub(r"(?<![\w./-])(?:\.\.|~|\$HOME)/[^\s'\";|&()<>:]+", absolute, command)

    def leads_to_origin(self, text: str) -> bool:
        """Whether the text names, by its absolute path, a file of the user's that this checkout has too."""
        return self._relocate(text).count(str(self.root)) > text.count(str(self.root))

    def _source(self, entry: str) -> Path:
        path = self.origin / entry
        # Writing through a link to a folder of packages would change the user's.
        return path.resolve() if is_packages(path) and path.is_dir() else path

    def _copy(self, source: Path, copy: Path) -> None:
        copy.parent.mkdir(parents=True, exist_ok=True)
        if source.is_symlink() or source.is_file():
            shutil.copy2(source, copy, follow_symlinks=False)
        elif source.is_dir():
            output = OutputCapture(2000)
            argv = [*COPY_COMMAND, str(source), str(copy)]
            ended = self._keeper.run(
                argv, cwd=self.area, env={"PATH": os.defpath}, timeout=3600, stdout=output
            )
            if ended.cut == "stopped":
                raise Interrupted
            if ended.status != 0:
                raise MachineError(f"could not copy {source} to a checkout: {one_line(output.text(), 400)}")
            if (copy / ".git").is_file():
                # It names a git directory of the user's, as a linked worktree's does.
                remove(copy / ".git")
        else:
            return
        self._relocate.mend(source, copy)


def _detach(source: Path, copy: Path) -> None:
    """Give the copy of a submodule, and those within it, a `.git` that is not the user's."""
    git = Git.of_user(source)
    asked = ("--path-format=absolute", "--git-common-dir", "--git-path", "index", "HEAD")
    git_dir, index, commit = git.text("rev-parse", *asked).split("\n")
    write_facade(copy, Path(git_dir), commit, Path(index))
    for path in IndexListing(git).paths("160000"):
        if (source / path / ".git").exists():
            _detach(source / path, copy / path)
