"""Shearpin's costs, each beside its baseline in the same run. Exits 1 if a target is missed.

usage: bench.py [NAME...]
"""

import os
import platform
import sys
import tempfile
from pathlib import Path

from costs.commands import status
from costs.projects import keep_state_in
from costs.starts import environment, first_turn, start_up
from costs.turns import judge, long_run, turn
from costs.unruly import flood, stop

# Those that keep the disk busy go last.
MEASURES = {
    each.__name__: each
    for each in (status, stop, flood, judge, long_run, turn, start_up, first_turn, environment)
}


def main():
    if unknown := [name for name in sys.argv[1:] if name not in MEASURES]:
        sys.exit(f"There is no measure {unknown[0]!r}. Name any of: {' '.join(MEASURES)}")
    print(
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}"
    )
    # An installed program starts from compiled files.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ.pop("VIRTUAL_ENV", None)
    met = True
    for name in sys.argv[1:] or MEASURES:
        with tempfile.TemporaryDirectory() as folder:
            keep_state_in(scratch := Path(folder).resolve())
            met &= MEASURES[name](scratch)
    sys.exit(not met)


if __name__ == "__main__":
    main()
