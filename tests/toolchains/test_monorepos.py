"""The runners behind Turborepo and pnpm are read in every package, although an earlier package has failed."""

import json

import pytest

pytestmark = pytest.mark.slow

NODE_TESTS = "const test = require('node:test');\ntest('same', () => {});\ntest('adds', () => require('assert').fail());\n"
VITEST_TESTS = "import { test } from 'vitest';\ntest('same', () => {});\ntest('adds', () => { throw 1; });\n"


@pytest.mark.parametrize(
    "command", ["turbo run test --concurrency=1", "pnpm -r --workspace-concurrency=1 test"]
)
def test_each_package_is_read(project, command):
    project.use_node()
    project.use(command.split()[0], "node", "npm")
    project.env |= {"TURBO_TELEMETRY_DISABLED": "1", "TURBO_NO_UPDATE_NOTIFIER": "1"}
    scripts = {"cart": "node --test", "till": "node --test", "web": "vitest run"}
    root = {"name": "shop", "workspaces": ["packages/*"]}
    if command.startswith("turbo"):
        root["packageManager"] = "npm@10.0.0"
    project.write(
        {
            "package.json": json.dumps(root),
            "pnpm-workspace.yaml": "packages: ['packages/*']\n",
            "turbo.json": '{"tasks": {"test": {}}}',
            "packages/cart/a.test.js": NODE_TESTS,
            "packages/till/a.test.js": NODE_TESTS,
            "packages/web/a.test.mjs": VITEST_TESTS,
        }
        | {
            f"packages/{name}/package.json": json.dumps({"name": name, "scripts": {"test": script}})
            for name, script in scripts.items()
        }
    )
    project.write({"root.js": "require('node:test')('root', () => {});\n"})
    run = project.run(f"node --test root.js && {command}")
    assert run.evidence.status
    assert run.statuses("node") | run.statuses("vitest") == {"root": "passed"} | {
        f"packages/{place}::{name}": status
        for place in ("cart", "till", "web/a.test.mjs")
        for name, status in (("same", "passed"), ("adds", "failed"))
    }
    assert run.counts() == {"node": 2, "vitest": 1}
