"""Print docs/commands.md from the commands' own help."""

from collections import defaultdict

import click

from shearpin.cli import options
from shearpin.cli.root import shearpin

SPEC_TABLES = {
    **dict.fromkeys(options.BUDGET, "[`[budget]`](spec.md#budget)"),
    **dict.fromkeys(options.MEASURE, "[`[measure]`](spec.md#measure)"),
}
"""For each flag that the spec's page describes, the link to its table."""
COMMANDS_WITH_SHARED_FLAGS = ("run", "fleet worker")

INTRODUCTION = """# Commands

This page has every command and flag, as in `shearpin run --help`, and describes each flag once.

RUN is an id or a unique prefix of one, and defaults to this repository's latest run. With `--json`, standard output is
one JSON value. [Runs](runs.md) has that and the exit codes.

To complete commands, flags and ids, add this line to `~/.bashrc`. zsh takes `zsh_source`, and fish takes `fish_source`.

```sh
eval "$(_SHEARPIN_COMPLETE=bash_source shearpin)"
```"""


def describe_command(context: click.Context, described_in: dict[tuple[str, str], str]) -> None:
    """Print the help of one command, and only the names of the flags that are described elsewhere."""
    name = context.command_path.removeprefix("shearpin ")
    elsewhere = defaultdict(list)
    for flag in context.command.params:
        if not (record := flag.get_help_record(context)) or not isinstance(flag, click.Option):
            continue
        long_name = flag.opts[-1]
        place = SPEC_TABLES.get(long_name) or described_in.get(record, f"`{name}`")
        if name in COMMANDS_WITH_SHARED_FLAGS:
            described_in[record] = place
        flag.hidden = long_name == "--json" or place != f"`{name}`"
        if flag.hidden and long_name != "--json":
            elsewhere[place].append(f"`{long_name}`")
    print(f"\n## {name}")
    # A group's list of commands is left out, because each of them has its own section.
    text = context.command.get_help(context).partition("\n\nCommands:")[0]
    text = text.removeprefix("Usage: ").replace(" [OPTIONS]", "").replace("\nOptions:\n", "\n")
    print(f"\n```text\n{text}\n```")
    for place, names in elsewhere.items():
        if place in SPEC_TABLES.values() and name != "run" and set(names) == list_flags_of(place):
            print(f"\nThe flags of {place}.")
        else:
            print(f"\nAs in {place}: {', '.join(names)}.")


def list_flags_of(table: str) -> set[str]:
    return {f"`{name}`" for name, place in SPEC_TABLES.items() if place == table}


def describe_group(parent: click.Context, described_in: dict[tuple[str, str], str]) -> None:
    for name in parent.command.list_commands(parent):
        context = click.Context(parent.command.get_command(parent, name), parent, name)
        describe_command(context, described_in)
        if isinstance(context.command, click.Group):
            describe_group(context, described_in)


def main() -> None:
    root = click.Context(
        shearpin, info_name="shearpin", terminal_width=110, max_content_width=110, help_option_names=[]
    )
    print(INTRODUCTION)
    describe_group(root, described_in={})


main()
