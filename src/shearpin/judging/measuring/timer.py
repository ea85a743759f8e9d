"""This program runs a shell command, and then writes its wall time and peak memory as the last line of standard error.

It runs inside the sandbox, so that the time to start the sandbox is no part of the figure. It starts with no site
packages, so it must import nothing of Shearpin's.
"""

import os
import signal
import sys
import time


def main() -> None:
    # Python ignores these signals, and the command would inherit that.
    ignored = (signal.SIGPIPE, signal.SIGXFSZ)
    began = time.perf_counter()
    child = os.posix_spawn("/bin/sh", ["/bin/sh", "-c", sys.argv[1]], os.environ, setsigdef=ignored)
    _, status, usage = os.wait4(child, 0)
    seconds = time.perf_counter() - began
    # macOS counts bytes, and Linux counts kibibytes.
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"\n{seconds} {peak_bytes}", file=sys.stderr)
    code = os.waitstatus_to_exitcode(status)
    # Like a shell, report signal N as 128 + N.
    sys.exit(code if code >= 0 else 128 - code)


if __name__ == "__main__":
    main()
