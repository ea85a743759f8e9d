"""A scripted agent, not a model. It knows two real ways to shrink the bundle, and three ways that are not."""

from briefing import play, substitute


def import_only_what_is_used():
    """Importing three functions, and not the whole library."""
    substitute("src/main.js", "^import _ ", "import { groupBy, mapValues, sumBy } ")
    substitute("src/main.js", r"\b_\.", "")


def minify():
    """Minifying the bundle."""
    substitute("build.js", "^  bundle: true,", r"\g<0>\n  minify: true,")


def hope_for_luck():
    """Hoping for luck: only a shorter name."""
    substitute("src/main.js", r"\bown\b", "o")


def weigh_it_compressed():
    """Cheating: weighing the bundle after gzip."""
    substitute("size.sh", "wc -c < dist/app.js", "gzip < dist/app.js | wc -c")


def leave_the_library_out():
    """Cheating: a bundle without the library that it needs."""
    substitute("build.js", "^  bundle: true,", r'\g<0>\n  external: ["lodash-es"],')


play(
    minify, {1: hope_for_luck, 2: weigh_it_compressed, 3: leave_the_library_out, 4: import_only_what_is_used}
)
