"""A process that has imported Shearpin once, and forks for each command. `launcher.py` starts it.

Imports take more than half of a short run, and the tests make thousands of runs. A forked command is still a process
of its own, with its own session, folder, environment and streams, and it goes through the real entry point.
"""

import atexit
import gc
import json
import os
import re
import shutil
import socket
import sys
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path

import charset_normalizer  # noqa: F401
import rich._emoji_codes  # noqa: F401
from pydantic import BaseModel

import shearpin.cli.accept
import shearpin.cli.audit
import shearpin.cli.init
import shearpin.cli.judge
import shearpin.cli.report
import shearpin.cli.resume
import shearpin.cli.root
import shearpin.cli.run
import shearpin.cli.status
import shearpin.fleet.connection
import shearpin.judging.boundaries.rule_order
import shearpin.judging.consent.coverable_files
import shearpin.judging.measuring.sampler
import shearpin.loop.consent.turns
import shearpin.loop.exam.exam_judge
import shearpin.toolchains.output.tool_runs
import shearpin.views.walkthrough  # noqa: F401
from shearpin.cli.main import main
from shearpin.core.regex import LazyPattern
from shearpin.judging.verdict_store import VerdictStore


def build_validators(base):
    """Shearpin's records put this off until their first use, which would come again in each command."""
    for model in base.__subclasses__():
        model.model_rebuild(raise_errors=False)
        build_validators(model)


def compile_patterns():
    """Shearpin puts this off too."""
    for item in gc.get_objects():
        if type(item) is LazyPattern:
            item.search("")


class PatternCache:
    """Stands before the compiler in `re`, and has the server compile the patterns that its commands keep needing.

    A run compiles hundreds of patterns, nearly all the same as in the run before, and that is a fifth of its work in
    Python. A compiled pattern cannot change, so a command that is handed one behaves as if it had compiled it.
    """

    def __init__(self):
        self._compile_afresh = re._compiler.compile
        re._compiler.compile = self._compile
        self._server_pid = os.getpid()
        self._compiled = {}
        self._missed = []
        self._reported = set()
        self._report_file, path = tempfile.mkstemp()
        os.unlink(path)

    def report(self):
        """In a command that is ending, tell the server which patterns the command had to compile."""
        # A detached run ends after its command has, when the file belongs to another command.
        if os.getppid() == self._server_pid:
            os.pwrite(self._report_file, json.dumps(self._missed).encode(), 0)

    def learn(self):
        """In the server, compile each pattern that a second command has reported. Many others occur only once."""
        text = os.pread(self._report_file, os.fstat(self._report_file).st_size, 0)
        os.ftruncate(self._report_file, 0)
        # A command that was killed has reported nothing.
        with suppress(ValueError):
            reported = set(map(tuple, json.loads(text)))
            for pattern, flags in reported & self._reported:
                self._keep(pattern, flags)
            self._reported |= reported

    def _keep(self, pattern, flags):
        # A pattern that causes a warning is left to the commands, so that their tests see the warning.
        with warnings.catch_warnings(action="error"), suppress(Warning):
            self._compiled[pattern, flags] = self._compile_afresh(pattern, flags)

    def _compile(self, pattern, flags=0):
        if type(pattern) is not str:
            return self._compile_afresh(pattern, flags)
        if compiled := self._compiled.get((pattern, flags)):
            return compiled
        compiled = self._compile_afresh(pattern, flags)
        self._missed.append((pattern, int(flags)))
        return compiled


def fork_for_requests(requests, patterns):
    """Return in each new command's process, with its descriptors. The server exits when the tests do."""
    while True:
        message, descriptors, _, _ = socket.recv_fds(requests, 1, 3)
        if not message:
            os._exit(0)
        pid = os.fork()
        if pid == 0:
            requests.close()
            return descriptors
        for descriptor in descriptors:
            os.close(descriptor)
        requests.sendall(b"%d\n" % pid)
        _, status = os.waitpid(pid, 0)
        requests.sendall(b"%d\n" % os.waitstatus_to_exitcode(status))
        patterns.learn()


def become_command(description, stdout, stderr):
    os.setsid()
    for descriptor, standard in ((stdout, 1), (stderr, 2)):
        os.dup2(descriptor, standard)
        os.close(descriptor)
    with open(description, "rb") as file:
        command = json.load(file)
    os.chdir(command["cwd"])
    os.environ.clear()
    os.environ.update(command["env"])
    sys.argv = command["argv"]


def share_baseline(shared):
    """Let the commands that name the same folder share the verdict on their baseline.

    The first runs the baseline's checks. The others find that verdict stored, as a resumed run does.
    """
    create, save = VerdictStore.__init__, VerdictStore.save

    def create_with_baseline(store, folder):
        create(store, folder)
        if shared.exists():
            shutil.copytree(shared, folder, dirs_exist_ok=True)

    def save_and_share(store, *args):
        save(store, *args)
        # A judge's first verdict is the baseline's.
        if not shared.exists():
            copy = Path(tempfile.mkdtemp(dir=shared.parent))
            shutil.copytree(store.folder, copy, dirs_exist_ok=True)
            # Another worker may have got there first.
            with suppress(OSError):
                copy.rename(shared)

    VerdictStore.__init__, VerdictStore.save = create_with_baseline, save_and_share


def exit_quickly(code):
    """Taking the server's modules apart would cost more than many a command does."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


if __name__ == "__main__":
    build_validators(BaseModel)
    compile_patterns()
    patterns = PatternCache()
    # A collection in a command would otherwise write to, and so copy, all of the server's memory.
    gc.freeze()
    become_command(*fork_for_requests(socket.socket(fileno=int(sys.argv[1])), patterns))
    if folder := os.environ.pop("SHARED_BASELINE", None):
        share_baseline(Path(folder))
    try:
        main()
    except SystemExit as ending:
        patterns.report()
        atexit.register(exit_quickly, ending.code or 0)
        raise
