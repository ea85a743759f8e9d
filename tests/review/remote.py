"""A bare repository as a project's remote, and a `gh` that only records how it was called."""

import json
import sys

DRAFT = "https://github.com/acme/shop/pull/7"
_RECORDER = f"""#!{sys.executable} -IS
import json, os, sys
with open(os.environ["OUT"] + "/forge-calls", "a") as file:
    print(json.dumps([os.path.basename(sys.argv[0]), *sys.argv[1:]]), file=file)
print("{DRAFT}")
"""


def add_remote(project, name="origin"):
    bare = project.base / f"{name}.git"
    project.git("init", "-q", "--bare", "-b", "main", bare)
    project.git("remote", "add", name, bare)
    project.git("push", "-q", "-u", name, "HEAD")
    return bare


def install(project, name="gh", script=_RECORDER):
    program = project.base / "bin" / name
    program.parent.mkdir(exist_ok=True)
    program.write_text(script)
    program.chmod(0o755)
    project.env["PATH"] = f"{program.parent}:{project.env['PATH']}"


def calls(project):
    log = project.out / "forge-calls"
    return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


def option(call, name):
    return call[call.index(name) + 1]


def refs(project, bare):
    listed = project.git("for-each-ref", "--format=%(refname:short) %(objectname)", cwd=bare)
    return dict(line.split() for line in listed.splitlines())
