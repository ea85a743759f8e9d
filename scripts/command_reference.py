"""Prints docs/commands.md from the commands' own help."""

import click

from shearpin.cli.main import shearpin

print(
    "# Commands\n\nGenerated from `--help` by `make docs`. [Runs](runs.md) has the exit codes and the JSON."
)
print("RUN is an id or a unique prefix of one, and defaults to this repository's latest run.")
print("""
For completion of commands, flags and ids, add this to `~/.bashrc`. zsh takes `zsh_source`, and fish `fish_source`.

```sh
eval "$(_SHEARPIN_COMPLETE=bash_source shearpin)"
```""")
root = click.Context(shearpin, info_name="shearpin", terminal_width=110, max_content_width=110)


def describe(group: click.Group, parent: click.Context) -> None:
    for name in group.list_commands(parent):
        context = click.Context(command := group.get_command(parent, name), parent, name)
        print(
            f"\n## {context.command_path.removeprefix('shearpin ')}\n\n```text\n{command.get_help(context)}\n```"
        )
        if isinstance(command, click.Group):
            describe(command, context)


describe(shearpin, root)
