import pytest

from shearpin.judging.harness.footprint import find_footprint

FILES = {
    "check.sh": '#!/bin/sh\nset -e\n. "$(dirname "$0")/ci/env.sh"\n$PYTHON -m mypy src\npython app.py > out\n',
    "ci/env.sh": "",
    "ci/run.sh": 'cd "$(dirname "$0")"\n. ./env.sh',
    "defaults.mk": "T = mypy\nT ?= ruff\nall:\n\t$(T)\n",
    "app.py": "",
    "gradlew": "",
    "tools/__main__.py": "",
    "Makefile": "include rules.mk\nRUN := uv run\n\nall: lint\n\t@$(RUN) pytest \\\n\t  --cov\ndeploy:\n\t./app.py\n",
    "rules.mk": "lint:\n\t-ruff check\n\t$(MAKE) -C web\n",
    "web/Makefile": "check: ; npm test\n",
    "web/package.json": '{"scripts": {"test": "npm run types && jest -c j.js", "types": "tsc", "start": "vitest"}}',
    "web/j.js": "",
}
MAKEFILES = {"GNUmakefile", "makefile", "Makefile"}
WEB = {"web/package.json", "web/j.js"}


class Tree:
    blobs = FILES

    def __contains__(self, path):
        return path in FILES

    def text(self, path):
        return FILES.get(path, "")


@pytest.mark.parametrize(
    ("command", "tools", "files"),
    [
        ("pytest -q app.py", {"pytest"}, set()),
        ("A=1 timeout 60 uv run --with x .venv/bin/python -W error -m pytest", {"pytest"}, set()),
        ("coverage run -m unittest && coverage report", {"coverage", "unittest"}, set()),
        ("grep -q x app.py && python -m py_compile app.py && bash -n check.sh", set(), set()),
        ("python app.py check.sh", set(), {"app.py"}),
        ("python app.py | diff - expected", set(), set()),
        ("python -m tools > /dev/null", set(), {"tools/__main__.py"}),
        ("./check.sh | grep ok", {"mypy"}, {"check.sh", "ci/env.sh"}),
        ("bash -ec 'sh check.sh'", {"mypy"}, {"check.sh", "ci/env.sh"}),
        ("npx turbo run types --filter=web", {"turbo", "tsc"}, {"web/package.json"}),
        ("nx run web:test", {"nx", "npm", "tsc", "jest"}, WEB),
        ("./gradlew test", {"gradle"}, {"gradlew"}),
        ("cd web && yarn test", {"npm", "tsc", "jest"}, WEB),
        ("npm --prefix web run types", {"npm", "tsc"}, {"web/package.json"}),
        ("pnpm --filter web exec vitest run", {"npm", "vitest"}, set()),
        ("pnpm -F web run types", {"npm", "tsc"}, {"web/package.json"}),
        ("yarn workspace web types", {"npm", "tsc"}, {"web/package.json"}),
        ("uv --directory web run pytest", {"pytest"}, set()),
        ("(cd web && npm run types) && ./app.py", {"npm", "tsc"}, {"web/package.json", "app.py"}),
        ("x=$(cd web && pwd); f() { cd ci; }; ./app.py", set(), {"app.py"}),
        ("pushd web; node j.js; popd; cd ci; cd -; ./app.py", set(), {"web/j.js", "app.py"}),
        ("sh ci/run.sh", set(), {"ci/run.sh", "ci/env.sh"}),
        ("cd /home/a/project/web && node j.js; /home/a/project/app.py", set(), {"web/j.js", "app.py"}),
        ("cd /home/a/project2 && npm test; ./app.py", {"npm"}, {"/package.json"}),
        ("python app.py check.sh --config=x", set(), {"app.py"}),
        ("node --require=x web/j.js app.py", set(), {"web/j.js"}),
        ("make -f defaults.mk", {"mypy"}, {"defaults.mk"}),
        (
            "make -j 4",
            {"ruff", "pytest", "coverage", "npm", "tsc", "jest"},
            MAKEFILES | {f"web/{name}" for name in MAKEFILES} | WEB | {"rules.mk"},
        ),
    ],
)
def test_the_tools_and_files_that_a_command_uses(command, tools, files):
    found = find_footprint(command, "", Tree(), root="/home/a/project")
    assert (found.tools, {path for path, _ in found.file_parts}) == (tools, files)


def test_only_the_npm_scripts_that_run_are_part_of_the_harness():
    scripts = {keys[1] for _, keys in find_footprint("npm test", "web", Tree()).file_parts if keys}
    assert scripts == {stage + name for name in ("test", "types") for stage in ("pre", "", "post")}


def test_a_tool_whose_output_is_consumed_is_known():
    assert find_footprint(
        "go test ./... | grep ok; mypy 2>&1 && ruff check > out", "", Tree()
    ).piped_tools == {
        "go",
        "ruff",
    }
    assert find_footprint("ruff check && mypy 2> log | cat && ! go vet", "", Tree()).piped_tools == {"mypy"}
