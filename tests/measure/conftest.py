import pytest

BENCH = """#!/bin/sh
# Prints the number in the file `cost`, with up to 2% of noise that the seed and the files decide.
echo "$SHEARPIN_SEED $(cat cost)" >> "$OUT/samples"
draw=$({ echo "$SHEARPIN_SEED"; cat cost notes; } | cksum | cut -d' ' -f1)
awk "BEGIN { print \\"took\\", $(cat cost) * (0.98 + $draw % 1000 / 25000), \\"ms\\" }"
"""
SPEC = (
    "goal = 'Faster'\nkeep = 'test ! -e broken'\n[measure]\nrun = './bench.sh'\nfigure = 'took (\\S+) ms'\n"
)


@pytest.fixture
def noisy(project):
    """A project whose figure is about 400 ms. Each sample adds its seed and its cost to $OUT/samples."""
    return project.commit({"bench.sh": BENCH, "cost": "400\n", "notes": "", "loop.toml": SPEC})


@pytest.fixture
def sized(project):
    """A project whose exact figure is the size of `bundle`, 1,000 bytes."""
    spec = "goal = 'Smaller'\nkeep = 'test -s bundle'\n[measure]\nrun = 'wc -c < bundle'\nfigure = '(\\d+)'\nexact = true\n"
    return project.commit({"bundle": "x" * 1000, "loop.toml": spec})
