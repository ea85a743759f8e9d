"""This module lists the JavaScript tools whose results Shearpin has no reader for.

An entry of `settings` such as `package.json:prettier` means the key `prettier` in package.json.
`start_failures` matches the lines which say that a tool could not start.
"""

from shearpin.toolchains.tool import Suggestion, Tool

OTHER_TOOLS = (
    Tool(
        name="npm",
        kind="tasks",
        start_failures=(
            r"npm (?:error|ERR!) (?:[Mm]issing script:|enoent Could not read package\.json)",
            r"npm (?:error|ERR!) could not determine executable",
            # pnpm and Yarn count as npm.
            r" ?ERR_PNPM_NO_SCRIPT",
            r'error Command "[^"\n]*+" not found',
        ),
        settings=(".npmrc",),
    ),
    Tool(
        name="prettier",
        kind="format",
        settings=(".prettierrc*", ".prettierignore", "prettier.config.*", "package.json:prettier"),
        checks_style=True,
    ),
    Tool(name="biome", kind="lint", settings=("biome.json", "biome.jsonc"), check_commands=("biome",)),
    Tool(
        name="mocha",
        kind="tests",
        settings=(".mocharc*", "package.json:mocha"),
        test_commands=("mocha",),
        # An empty suggestion lets `shearpin init` choose mocha, and run it with no arguments.
        suggestion=Suggestion(),
    ),
    Tool(name="playwright", kind="tests", settings=("playwright.config.*",), test_commands=("playwright",)),
    Tool(name="c8", kind="coverage", settings=(".c8rc*", ".nycrc*", "package.json:c8", "package.json:nyc")),
    Tool(name="nyc", kind="coverage", settings=(".nycrc*", "nyc.config.*", "package.json:nyc")),
    Tool(name="deno", kind="tests", test_commands=("deno (test|verify|check)",)),
    Tool(name="bun", kind="tests", test_commands=("bun (test|verify|check)",)),
)
