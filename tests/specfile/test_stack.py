"""What is found in a project's files."""

import json

import pytest
from toolbox import write

from shearpin.toolchains.stacks import detect

TEST = {"shop/tax.py": "", "tests/test_tax.py": ""}
DEPENDS = "[build-system]\n[dependency-groups]\ndev = ['pytest>=8']\n"
EXTRA = "[project.optional-dependencies]\ntest = ['pytest']\n[tool.uv]\n[tool.pytest]\n"


def package(**keys):
    return {"package.json": json.dumps(keys)}


@pytest.fixture
def detect_stack(tmp_path, monkeypatch):
    """Return a function that detects the stack of some files, with no tool on PATH."""
    monkeypatch.setenv("PATH", str(tmp_path / "nothing"))
    (tmp_path / ".git").mkdir()

    def write_and_detect(files, folder=""):
        write(tmp_path, files)
        return detect(tmp_path / folder)

    return write_and_detect


@pytest.mark.parametrize(
    ("files", "name", "tests"),
    [
        (TEST | {"pyproject.toml": DEPENDS, "uv.lock": ""}, "Python (uv)", "uv run pytest -q"),
        (TEST | {"pyproject.toml": EXTRA}, "Python (uv)", "uv run --with pytest python -m pytest -q"),
        (TEST | {"pyproject.toml": "[tool.poetry]"}, "Python (poetry)", "poetry run python -m pytest -q"),
        (TEST | {"pyproject.toml": "[tool.uvicorn]"}, "Python", "python3 -m pytest -q"),
        (
            TEST | {"pyproject.toml": "[tool.uv]", "pdm.lock": ""},
            "Python (pdm)",
            "pdm run python -m pytest -q",
        ),
        (TEST | {".venv/bin/python": "", "setup.py": ""}, "Python", ".venv/bin/python -m pytest -q"),
        ({"test_a.py": "class A(TestCase): ..."}, "Python", "python3 -m unittest"),
        ({"tests/test_a.py": "class A(TestCase): ..."}, "Python", "python3 -m unittest discover -s tests"),
        ({"test_a.py": "from unittest import mock"}, "Python", "python3 -m pytest -q"),
        ({"pom.xml": "", "mvnw": ""}, "Java (Maven)", "./mvnw -B test"),
        ({"build.gradle.kts": "", "gradlew": "", "src/main/A.kt": ""}, "Kotlin (Gradle)", "./gradlew test"),
        ({"Rakefile": "", "test/a_test.rb": ""} | package(), "Ruby", "rake test"),
        ({"Gemfile": "", "spec/a_spec.rb": ""}, "Ruby", "bundle exec rspec"),
        ({"composer.json": "", "phpunit.xml.dist": ""}, "PHP", "vendor/bin/phpunit"),
        ({"My Shop.sln": "", "Shop.csproj": ""}, "C#", "dotnet test 'My Shop.sln'"),
        (
            {"CMakeLists.txt": "enable_testing()"},
            "C or C++ (CMake)",
            "cmake -S . -B build && cmake --build build && ctest --test-dir build --output-on-failure",
        ),
        (package(scripts={"test": "vitest"}), "JavaScript (npm)", "npm test"),
        (
            package(scripts={"test": "jest"}) | {"yarn.lock": "", "tsconfig.json": ""},
            "TypeScript (yarn)",
            "yarn test",
        ),
        (
            package(scripts={"test": "jest --watchAll"}) | {"pnpm-lock.yaml": ""},
            "JavaScript (pnpm)",
            "pnpm exec jest",
        ),
        (
            package(packageManager="pnpm@9.0.0", scripts={"test": "x"}) | {"yarn.lock": ""},
            "JavaScript (pnpm)",
            "pnpm test",
        ),
        (package(scripts={"test": "echo 'no test specified' && exit 1"}), "JavaScript (npm)", "node --test"),
        ({"package.json": "[oops"}, "JavaScript (npm)", "node --test"),
        ({"go.mod": "", "Makefile": "test:\n", "a_test.go": ""}, "Go", "go test ./..."),
        ({"Cargo.toml": "[workspace]"}, "Rust", "cargo test --workspace"),
        ({"Makefile": "test := 1\n.PHONY: check\nall check: x\n", "tool.py": ""}, "make", "make check"),
        (package(scripts={"test": "jest"}) | {"pyproject.toml": ""}, "JavaScript (npm)", "npm test"),
    ],
)
def test_the_stack_and_its_test_command(detect_stack, files, name, tests):
    stack = detect_stack(files)
    assert (stack.name, stack.tests.run) == (name, tests)


def test_the_files_of_dependencies_make_no_stack(detect_stack):
    assert detect_stack({"README.md": "", "node_modules/x/test_a.py": "", ".venv/lib/test_b.py": ""}) is None


def test_a_member_of_a_workspace_has_the_lock_file_above_it(detect_stack):
    stack = detect_stack({"pnpm-lock.yaml": "", "web/package.json": '{"dependencies": {"a": "1"}}'}, "web")
    assert (stack.setup, stack.is_installed) == ("pnpm install --frozen-lockfile", False)


def test_the_projects_own_tools_are_preferred_and_a_missing_one_is_named(detect_stack):
    stack = detect_stack(
        TEST | {"pyproject.toml": "[tool.poetry]\npytest = '*'\npyright = '*'", "Makefile": "lint:\n"}
    )
    assert (stack.types.run, stack.lint.run) == ("poetry run pyright", "make lint")
    assert "--cov=shop " in stack.coverage.run
    assert (stack.tests.install, stack.coverage.install) == (None, "poetry add --group dev pytest-cov")


def test_a_lint_script_that_rewrites_files_is_no_check(detect_stack):
    assert detect_stack(package(scripts={"lint": "eslint --fix ."})).lint.run == "npx eslint ."


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_manifest_reads_alike_in_any_encoding(detect_stack, tmp_path, encoding):
    (tmp_path / "package.json").write_text('{\r\n"scripts": {"test": "jest"}}', encoding)
    assert detect_stack({}).tests.run == "npm test"


VENV = {".venv/bin/python": "", ".venv/lib/python3.11/site-packages/pytest/__init__.py": ""}


@pytest.mark.parametrize("lock", ["uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock"])
@pytest.mark.parametrize(
    ("files", "tests"),
    [
        (VENV, ".venv/bin/python -m pytest -q"),
        ({"nothing/pytest": ""}, "pytest -q"),
        ({"tests/test_tax.py": "class A(TestCase): ..."}, "python3 -m unittest discover -s tests"),
    ],
)
def test_an_installer_that_is_missing_is_passed_over(detect_stack, tmp_path, lock, files, tests):
    write(tmp_path, TEST | {"pyproject.toml": "", lock: ""} | files)
    for program in {".venv/bin/python", "nothing/pytest"}.intersection(files):
        (tmp_path / program).chmod(0o755)
    assert detect_stack({}).tests.run == tests

    installer = {"Pipfile.lock": "pipenv"}.get(lock, lock.removesuffix(".lock"))
    write(tmp_path, {f"nothing/{installer}": ""})
    (tmp_path / "nothing" / installer).chmod(0o755)
    assert detect_stack({}).tests.run.startswith(f"{installer} run ")


def test_a_manifest_that_is_not_text_is_no_crash(detect_stack, tmp_path):
    (tmp_path / "package.json").write_bytes(b"\xff\xfe\x00\xd8\x80")
    assert detect_stack({}).name == "JavaScript (npm)"


@pytest.mark.parametrize(
    ("files", "linters"),
    [
        (TEST | {"pyproject.toml": DEPENDS, "uv.lock": ""}, []),
        (TEST | {"pyproject.toml": "[tool.ruff]\n[tool.mypy]"}, []),
        (
            TEST | {"pyproject.toml": "[dependency-groups]\ndev = ['mypy', 'ruff']", "uv.lock": ""},
            ["uv run mypy shop", "uv run ruff check"],
        ),
        (package(scripts={"lint": "biome lint --write", "types": "tsc"}), ["npm run types"]),
        (package(devDependencies={"typescript": "5"}) | {"tsconfig.json": "{}"}, ["npx tsc --noEmit"]),
        ({"go.mod": "", ".golangci.yml": ""}, ["go vet ./..."]),
    ],
)
def test_a_feature_is_held_only_to_linters_that_the_project_uses_and_that_can_start(
    detect_stack, files, linters
):
    assert sorted(check.run for check in detect_stack(files).linters_in_use) == linters


def test_a_monorepo_with_no_test_script_runs_those_of_its_packages(detect_stack):
    assert detect_stack(package(workspaces=["a"])).tests.run == "npm test --workspaces --if-present"
    pnpm = {"pnpm-workspace.yaml": "", "pnpm-lock.yaml": ""}
    assert detect_stack(package() | pnpm).tests.run == "pnpm -r --no-bail run test"
