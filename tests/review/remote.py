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


KEEPER_OF_DRAFTS = f"""#!{sys.executable} -IS
import json, os, sys
path, call = os.environ["OUT"] + "/drafts.json", sys.argv[1:]
drafts = json.load(open(path)) if os.path.exists(path) else []
option = lambda name: call[call.index(name) + 1]
if call[1] == "create":
    if any(draft["state"] == "OPEN" for draft in drafts):
        sys.exit("a pull request already exists:\\n{DRAFT}")
    drafts.append(dict(state="OPEN", **{{key: option("--" + key) for key in ("title", "body", "head", "base")}}))
    print("{DRAFT}")
elif call[1] == "view":
    print(drafts[-1][option("--json")])
else:
    drafts[-1]["body"] = option("--body")
json.dump(drafts, open(path, "w"))
"""
"""A `gh` that remembers its drafts, in the file `drafts.json`."""


def read_drafts(project):
    path = project.out / "drafts.json"
    return json.loads(path.read_text()) if path.exists() else []


def edit_draft(project, **fields):
    *others, latest = read_drafts(project)
    (project.out / "drafts.json").write_text(json.dumps([*others, latest | fields]))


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
