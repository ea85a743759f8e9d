"""This module is the entry point."""

import atexit
import gc
import sys


def main() -> None:
    # At Python's usual threshold of 700, the garbage collector adds a tenth to the import time and frees nothing.
    gc.set_threshold(20_000)
    # The last collection would only free memory that the exit frees too.
    atexit.register(gc.freeze)
    if sys.argv[1:3] == ["hook", "answer"]:
        # An agent waits for this command at every stop, so it does without click.
        from shearpin.hook import answer

        sys.exit(answer.main(sys.argv[3:]))
    from shearpin.cli.root import run_command

    run_command()
