"""This module knows the units of time and size, and formats figures and gains."""

SECONDS_PER_UNIT = {
    **dict.fromkeys(("min", "minutes"), 60.0),
    **dict.fromkeys(("s", "sec", "secs", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "milliseconds"), 1e-3),
    # The two prefixes that look alike are the micro sign and the Greek letter mu.
    **dict.fromkeys(("us", "\u00b5s", "\u03bcs", "usec", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nsec", "nanoseconds"), 1e-9),
    "ps": 1e-12,
}
BYTES_PER_UNIT = {
    **dict.fromkeys(("B", "bytes"), 1.0),
    "kB": 1e3,
    "KB": 1e3,
    "MB": 1e6,
    "GB": 1e9,
    "TB": 1e12,
    "kiB": 2.0**10,
    "KiB": 2.0**10,
    "MiB": 2.0**20,
    "GiB": 2.0**30,
    "TiB": 2.0**40,
}


def convert(figure: float, unit: str, wanted: str) -> float | None:
    """Convert a time or a size, as from `s` to `ms` or from `GB/s` to `MB/s`. Return None for units of two kinds."""
    (name, _, per), (wanted_name, _, wanted_per) = unit.partition("/"), wanted.partition("/")
    for sizes in (SECONDS_PER_UNIT, BYTES_PER_UNIT):
        if per == wanted_per and name in sizes and wanted_name in sizes:
            # Keep 15 digits, which removes the noise of floating-point arithmetic.
            return float(f"{figure * sizes[name] / sizes[wanted_name]:.15g}")
    return None


def choose_unit(figure: float, unit: str) -> tuple[str, float]:
    """Return the unit in which to show a figure, and that unit's size.

    A time below one second is shown in a smaller unit, such as `ms`. Any other figure keeps its unit.
    """
    if unit != "s" or not 0 < abs(figure) < 1:
        return unit, 1
    smaller = next((name for name in ("ms", "\u00b5s") if abs(figure) >= SECONDS_PER_UNIT[name]), "ns")
    return smaller, SECONDS_PER_UNIT[smaller]


def format_figure(figure: float, unit: str) -> str:
    """Format a figure with four significant digits, or all of its whole part."""
    unit, size = choose_unit(figure, unit)
    figure /= size
    # From 999.5 on, a figure rounds to at least four whole digits.
    number = f"{figure:,.0f}" if 999.5 <= abs(figure) < 1e15 else f"{figure:.4g}"
    if unit in ("", "%"):
        return number + unit
    return f"{number} {unit}"


def format_share(share: float) -> str:
    """Format a fraction as a percentage, as in `4.2%` or `0.03%`."""
    if 0 < abs(share) < 0.001:
        return f"{share * 100:.1g}%"
    return f"{share * 100:,.1f}".removesuffix(".0") + "%"
