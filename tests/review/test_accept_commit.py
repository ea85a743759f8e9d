"""`accept --commit`, with real hooks and a real signature."""

import pytest
from project import COUNTING, put
from toolbox import tool

pytestmark = pytest.mark.slow

LINES = "".join(f"line {number}\n" for number in range(30))
AGENT = "echo 0 > n; sed -i.bak 's/line 15/theirs/' shared; rm shared.bak gone; echo new > added; " + put(
    "$SHEARPIN_SUMMARY", "Reach zero\n\n# It was 5."
)


@pytest.fixture
def committed(project):
    project.commit(COUNTING | {"shared": LINES, "gone": "x\n", "other": "x\n"})
    project.git("config", "user.name", "Ann")
    project.git("config", "user.email", "ann@example.com")
    return project


def list_changed_lines(project, *command):
    lines = project.git(*command, "-U0").splitlines()
    return [line for line in lines if line.startswith(("+", "-")) and not line.startswith(("+++", "---"))]


def test_only_the_runs_change_is_committed_with_the_users_hooks_and_signature(committed):
    project = committed
    project.write({"shared": LINES.replace("line 1\n", "staged\n"), "other": "y\n"}).git("add", "-A")
    project.run(AGENT)
    project.sh("sed -i.bak 's/line 28/unstaged/' shared; rm shared.bak; echo z > untracked")
    before = list_changed_lines(project, "diff", "--cached"), list_changed_lines(project, "diff")
    project.sh(f"{tool('ssh-keygen')} -q -t ed25519 -N '' -f $OUT/key")
    for key, value in {"commit.gpgSign": "true", "gpg.format": "ssh", "user.signingKey": "/no/key"}.items():
        project.git("config", key, value)
    project.write({".git/hooks/pre-commit": "#!/bin/sh\necho lint says no\nexit 1\n"})
    head = project.git("rev-parse", "HEAD")

    for words in ("lint says no", "/no/key"):
        failed = project.shearpin("accept", "--commit")
        assert failed.code == 6 and words in failed.err and "--commit` again" in failed.err
        assert project.git("rev-parse", "HEAD") == head
        assert list_changed_lines(project, "diff", "--cached") == before[0]
        project.write({".git/hooks/pre-commit": "#!/bin/sh\necho lint; echo tidy > added; git add added\n"})

    project.write({"added": "new\n"}).git("config", "user.signingKey", project.out / "key")
    assert project.shearpin("accept", "--commit", "--json").json["review"] == "accepted"
    assert list_changed_lines(project, "diff", head, "HEAD") == [
        "+tidy",
        "-x",
        "-5",
        "+0",
        "-line 15",
        "+theirs",
    ]
    assert (list_changed_lines(project, "diff", "--cached"), list_changed_lines(project, "diff")) == before
    assert project.git("ls-files", "--others") == "untracked"
    commit = project.git("cat-file", "commit", "HEAD")
    assert "BEGIN SSH SIGNATURE" in commit and "\n\nReach zero\n\n# It was 5.\n" in commit


def test_nothing_is_changed_if_there_can_be_no_commit_of_the_change_alone(committed):
    project = committed

    def is_refused(words, *flags):
        before = project.fingerprint()
        result = project.shearpin("accept", "--commit", *flags)
        assert result.code == 2 and words in result.err, result.err
        assert project.fingerprint() == before

    project.write({"draft": "mine\n"}).run(f"{AGENT}; echo more >> draft")
    is_refused("leave out --no-apply", "--no-apply")
    is_refused("draft does not apply to your last commit")
    project.commit()
    project.git("config", "core.hooksPath", ".")
    is_refused("the run changed your hooks")
    project.git("config", "--unset", "core.hooksPath")
    project.write({".git/MERGE_HEAD": project.git("rev-parse", "HEAD~") + "\n"})
    is_refused("in the middle of a merge")
    (project.root / ".git/MERGE_HEAD").unlink()

    assert project.shearpin("accept").code == 0
    project.write({"n": "5\n"})
    is_refused("edited or undone")
    project.write({"n": "0\n"})
    assert "Committed" in project.shearpin("accept", "--commit").out and project.git("status", "-s") == ""
    assert "has the change already" in project.shearpin("accept", "--commit").out


def test_the_commit_can_be_repeated_after_a_hook_has_reformatted_a_file_and_refused_the_message(committed):
    project = committed
    project.run(AGENT)
    formatter = "#!/bin/sh\ngrep -q NEW added || { echo NEW > added; exit 1; }\n"
    project.write(
        {".git/hooks/pre-commit": formatter, ".git/hooks/commit-msg": "#!/bin/sh\ngrep -q ^feat: $1\n"}
    )
    assert [project.shearpin("accept", "--commit").code for _ in range(2)] == [6, 6]
    assert project.shearpin("accept", "--commit", "-m", "feat: reach zero").code == 0
    assert (project.git("show", "HEAD:added"), project.git("status", "--porcelain")) == ("NEW", "")
    # Later work in the same files is the user's own.
    project.write({"n": "9\n"}).shearpin("accept", "--commit")
    assert project.git("log", "-1", "--format=%s") == "feat: reach zero"
