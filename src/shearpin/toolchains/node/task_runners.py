"""This module lists the tools that run a script in each package of a JavaScript monorepo.

A `NodeHook` makes the probe load `hook` when Node runs a script whose path matches. With `starts_tools`, the
probe also records the tools that the task runner starts. `start_failures` matches the lines which say that a
tool could not start.

A probe is a plug-in of Shearpin's that records a tool's results during a check.
"""

from shearpin.toolchains.tool import NodeHook, Tool

TASK_RUNNERS = (
    Tool(
        name="turbo",
        kind="tasks",
        node_hook=NodeHook(script=r"/turbo/bin/turbo$", hook="turbo.cjs", starts_tools=True),
        start_failures=(r" *+[x\u00d7] (?:Missing tasks in project|Could not find (?:task|turbo\.json))",),
        settings=("turbo.json", "turbo.jsonc"),
        runs_package_scripts=True,
    ),
    Tool(
        name="nx",
        kind="tasks",
        start_failures=(r" *+NX ++Cannot find (?:project|target|configuration for task) ",),
        settings=("nx.json", "project.json:targets", "package.json:nx", ".nxignore"),
        runs_package_scripts=True,
    ),
    Tool(
        name="pnpm",
        kind="tasks",
        node_hook=NodeHook(
            script=r"/bin/pnpm\.[cm]?js$|/corepack/dist/pnpm\.js$", hook="pnpm.cjs", starts_tools=True
        ),
    ),
)
