"""This module lists the Python tools that have no reader of their own for their results.

An entry of `settings` such as `pyproject.toml:tool/black` means the table `tool.black` in pyproject.toml.
`read_indirectly` marks a tool whose results another reader handles, as when tox runs pytest.
`always_passing_commands` matches the commands that exit with 0 whatever they find, and `suggestion` says how
`shearpin init` runs the tool.
"""

from shearpin.toolchains.tool import Suggestion, Tool

OTHER_TOOLS = (
    Tool(
        name="coverage",
        kind="coverage",
        read_indirectly=True,
        settings=(
            ".coveragerc",
            ".coveragerc.toml",
            "pyproject.toml:tool/coverage",
            "setup.cfg:coverage:*",
            "tox.ini:coverage:*",
        ),
        runs_as_module=True,
        test_commands=("coverage run",),
        check_commands=("coverage",),
        # The words after `coverage run` are read as if they followed `python`.
        interpreter_subcommands={"run": "python"},
    ),
    Tool(
        name="flake8",
        kind="lint",
        settings=(".flake8", "setup.cfg:flake8", "tox.ini:flake8"),
        runs_as_module=True,
        check_commands=("flake8",),
        always_passing_commands=("flake8 .*--exit-zero",),
        checks_style=True,
        project_markers=(".flake8",),
        suggestion=Suggestion(count=r":\d+:\d+: [A-Z]+\d+", silencers=("noqa",)),
    ),
    Tool(
        name="pylint",
        kind="lint",
        settings=(
            ".pylintrc",
            "pylintrc",
            "pylintrc.toml",
            "pyproject.toml:tool/pylint",
            "setup.cfg:pylint*",
        ),
        runs_as_module=True,
        check_commands=("pylint",),
        always_passing_commands=("pylint .*--exit-zero",),
    ),
    Tool(
        name="black",
        kind="format",
        settings=("pyproject.toml:tool/black",),
        runs_as_module=True,
        checks_style=True,
    ),
    Tool(
        name="isort",
        kind="format",
        settings=(".isort.cfg", "pyproject.toml:tool/isort", "setup.cfg:isort"),
        checks_style=True,
    ),
    Tool(
        name="tox",
        kind="tasks",
        read_indirectly=True,
        settings=("tox.ini", "tox.toml", "pyproject.toml:tool/tox", "setup.cfg:tox*", "setup.cfg:testenv*"),
        test_commands=("tox",),
        project_markers=("tox.ini",),
    ),
    Tool(name="nox", kind="tasks", read_indirectly=True, settings=("noxfile.py",), test_commands=("nox",)),
    Tool(name="hatch", kind="tasks", settings=("hatch.toml", "pyproject.toml:tool/hatch/envs")),
    Tool(name="pdm", kind="tasks", settings=("pyproject.toml:tool/pdm/scripts",)),
    Tool(name="poe", kind="tasks", settings=("pyproject.toml:tool/poe",)),
)
