"""Print docs/commands.md from the commands' own help."""

import click

from shearpin.cli.root import shearpin

INTRODUCTION = """# Commands

This page has every command and flag. `make docs` generates it from the help, as in `shearpin run --help`.

RUN is an id or a unique prefix of one, and defaults to this repository's latest run. A flag that means the same as in `run`
is described only there. [Runs](runs.md) has the exit codes and the JSON.

To complete commands, flags and ids, add this line to `~/.bashrc`. zsh takes `zsh_source`, and fish takes `fish_source`.

```sh
eval "$(_SHEARPIN_COMPLETE=bash_source shearpin)"
```"""


def describe_command(context: click.Context, run_flags: list[tuple[str, str]]) -> None:
    """Print the help of one command, and only the names of the flags that it shares with `run`."""
    command = context.command
    shared = []
    if command.name != "run":
        shared = [flag for flag in command.params if flag.get_help_record(context) in run_flags]
    for flag in shared:
        flag.hidden = True
    print(f"\n## {context.command_path.removeprefix('shearpin ')}")
    print(f"\n```text\n{command.get_help(context)}\n```")
    if shared:
        print("\nAs in `run`: " + ", ".join(f"`{flag.opts[-1]}`" for flag in shared) + ".")


def describe_group(parent: click.Context, run_flags: list[tuple[str, str]]) -> None:
    for name in parent.command.list_commands(parent):
        context = click.Context(parent.command.get_command(parent, name), parent, name)
        describe_command(context, run_flags)
        if isinstance(context.command, click.Group):
            describe_group(context, run_flags)


def main() -> None:
    root = click.Context(
        shearpin, info_name="shearpin", terminal_width=110, max_content_width=110, help_option_names=[]
    )
    run = click.Context(shearpin.get_command(root, "run"), root, "run")
    records = [flag.get_help_record(run) for flag in run.command.params]
    print(INTRODUCTION)
    describe_group(root, [record for record in records if record])


main()
