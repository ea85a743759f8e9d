"""This module is the entry point."""

import atexit
import gc
import sys


def main() -> None:
    # At Python's usual threshold of 700, the garbage collector adds a tenth to the import time and frees nothing.
    gc.set_threshold(20_000)
    # Skip the garbage collection that Python does at exit. It takes time, and the memory is about to be freed
    # anyway.
    atexit.register(gc.freeze)
    if sys.argv[1:3] == ["hook", "answer"]:
        # An agent waits for this command every time it stops, so save time by not importing click.
        from shearpin.hook import answer

        sys.exit(answer.main(sys.argv[3:]))
    from shearpin.cli.root import run_command

    run_command()
