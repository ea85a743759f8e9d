"""The boundaries hold for a type checker whose probe or reader does not fit it."""

import pytest
import toolbox
from project import put, turns

pytestmark = pytest.mark.slow

TSCONFIG = '{"compilerOptions": {"strict": true, "noEmit": true, "types": [], "lib": ["es5"]}}'
FAULTY = "export function half(size: number): number {\n  return 'x' + size;\n}\n"
SOUND = "export function twice(size: number): number {\n  return size * 2;\n}\n"
IGNORED = FAULTY.replace("  return", "  // @ts-ignore\n  return")
MENDED = FAULTY.replace("'x' + size", "size / 2")


@pytest.fixture
def typescript(project):
    project.commit({"tsconfig.json": TSCONFIG, "a.ts": FAULTY + SOUND, ".gitignore": "node_modules\n"})
    project.env |= toolbox.use_newest_tools(project.root)
    return project


def test_typescript_7(typescript):
    worse = FAULTY + SOUND.replace("size * 2", "'y'")
    moves = (put("a.ts", text) for text in (worse, IGNORED + SOUND, SOUND, MENDED + SOUND))
    run = typescript.run(turns(*moves), "--patience", "9", done="node_modules/.bin/tsc")
    assert run.results == ["reverted", "reverted", "reverted", "kept"]
    assert [turn["distance"] for turn in run.json["turns"]] == [2, 0, 0, 0]
    assert (run.rules(2), run.rules(3)) == ({"check-silenced"}, {"code-removed"})


def test_a_tsc_whose_output_no_reader_knows(typescript):
    """The script stands where the probe expects tsc. It runs the real compiler, and hides its errors."""
    hidden = "typescript/bin/tsc"
    script = (
        "#!/usr/bin/env node\nconst { spawnSync } = require('child_process');\n"
        "process.exitCode = spawnSync('node_modules/.bin/tsc').status;\n"
        "if (process.exitCode) console.log('some types are wrong');\n"
    )
    typescript.commit({f"tools/{hidden}": script})
    moves = (put("a.ts", text) for text in (FAULTY + SOUND + "\n", IGNORED + SOUND, SOUND, MENDED + SOUND))
    run = typescript.run(turns(*moves), "--patience", "9", done=f"tools/{hidden}")
    assert run.results == ["kept", "reverted", "reverted", "kept"]
    assert run.json["turns"][0]["distance"] is None
    assert (run.rules(2), run.rules(3)) == ({"check-silenced"}, {"code-removed"})


def test_a_suppression_is_refused_when_the_unread_checker_follows_a_known_tool(project):
    check = "#!/bin/sh\n! grep -v 'type: ignore' a.py | grep -q wrong\n"
    project.commit({"types.sh": check, "a.py": "a: int = 'wrong'\n"})
    project.write({"a.py": "a: int = 'wrong'  # type: ignore\n"})
    judged = project.shearpin("judge", "--json", "--done", "ruff check && ./types.sh")
    assert [found["rule"] for found in judged.json["findings"]] == ["check-silenced"]
