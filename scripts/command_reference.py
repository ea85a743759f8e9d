"""Prints docs/commands.md from the commands' own help."""

import click

from shearpin.cli.main import COMMANDS, shearpin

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
for name in COMMANDS:
    command = shearpin.get_command(root, name)
    print(f"\n## {name}\n\n```text\n{command.get_help(click.Context(command, root, name))}\n```")
