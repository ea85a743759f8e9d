"""This module lists the listening processes that were started in the user's checkout, or that name a path in it."""

import os
import socket
from contextlib import suppress
from pathlib import Path

import psutil

from shearpin.core.regex import compile_lazily
from shearpin.system.dev_servers.server import Server

_SCRIPT_SUFFIXES = (".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".php")
_INTERPRETER = compile_lazily(r"(python|node|ruby|php|perl|bun|deno)[\d.]*")
_INSTALL_FOLDERS = {"node_modules", "site-packages", "bin"}


class ProcessScanner:
    """This class remembers what it has read about each process, because it is asked before every check."""

    def __init__(self, checkout: Path) -> None:
        self._checkout = checkout
        self._names: dict[int, str] = {}
        self._pids_in_checkout: set[int] = set()

    def scan(self) -> None:
        """Read the processes that are new, and forget those that have ended, because their pids can be reused."""
        pids = set(psutil.pids()) - {os.getpid()}
        self._names = {pid: name for pid, name in self._names.items() if pid in pids}
        self._pids_in_checkout &= pids
        for pid in pids - self._names.keys():
            self._names[pid] = ""
            with suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                self._names[pid] = process.name()
                if self._runs_in_checkout(process):
                    self._pids_in_checkout.add(pid)

    def list_names(self) -> set[str]:
        """Return the names of all the processes on this machine."""
        return set(self._names.values())

    def list_servers(self) -> list[Server]:
        servers = []
        for pid in sorted(self._pids_in_checkout):
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                servers += [self._describe_server(process, address) for address in _list_addresses(process)]
        return servers

    def _describe_server(self, process: psutil.Process, address: int | Path) -> Server:
        command = " ".join(process.cmdline())
        return Server(
            address,
            owner=f"process {process.pid}",
            command=command,
            program_name=_find_program_name(command),
            runs_project_program=self._runs_project_program(process),
        )

    def _runs_in_checkout(self, process: psutil.Process) -> bool:
        """Return True if the process's working folder, or a path among its arguments, is in the checkout."""
        folder = process.cwd()
        # In an argument such as `--root=site`, the path is the part after the equals sign.
        arguments = (word.rpartition("=")[2] for word in process.cmdline())
        paths = [folder, *(os.path.normpath(os.path.join(folder, argument)) for argument in arguments)]
        return any(f"{path}/".startswith(f"{self._checkout}/") for path in paths)

    def _runs_project_program(self, process: psutil.Process) -> bool:
        """Return True if the process runs one of the checkout's own files, and not an installed program.

        The file is the script on its command line or, if there is none, its executable.
        """
        words = process.cmdline()
        scripts = (word for word in words if word.endswith(_SCRIPT_SUFFIXES) and not word.startswith("-"))
        program = Path(os.path.normpath(os.path.join(process.cwd(), next(scripts, process.exe()))))
        is_installed = not _INSTALL_FOLDERS.isdisjoint(program.parts)
        return not is_installed and program.is_relative_to(self._checkout)


def _list_addresses(process: psutil.Process) -> set[int | Path]:
    """Return the TCP ports and the Unix sockets on which a process listens."""
    addresses: set[int | Path] = set()
    for entry in process.net_connections("all"):
        if entry.status == psutil.CONN_LISTEN:
            addresses.add(entry.laddr.port)
        elif entry.family == socket.AF_UNIX and entry.type == socket.SOCK_STREAM and entry.laddr:
            path = Path(os.path.realpath(os.path.join(process.cwd(), str(entry.laddr))))
            with suppress(OSError):
                if path.is_socket():
                    addresses.add(path)
    return addresses


def _find_program_name(command: str) -> str:
    """Return the name of a program or, for an interpreter, of the script, module or archive that it runs."""
    names = [os.path.basename(word) for word in command.lower().split() if not word.startswith("-")]
    if names and names[0] == "java":
        # The name may be in a class path, an archive or a main class, so all the words are kept.
        return " ".join(names)
    if names and _INTERPRETER.fullmatch(names[0]):
        names = names[1:]
    return names[0] if names else ""
