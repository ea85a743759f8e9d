"""Which secrets are known from a project's `.env` files, and where a push is searched for them."""

import pytest
from toolbox import tool

from shearpin.system.git.repository import Repository
from shearpin.system.git.secret_scan import adds_a_secret
from shearpin.system.git.snapshot_store import SnapshotStore
from shearpin.system.redactor import Redactor

SECRET = "made-up-7c41"
RANDOM = "Zq7Xw2Lm9Rt4Yb6Nc8Vd1Hf3"


@pytest.fixture(autouse=True)
def clean_environment(project, monkeypatch):
    monkeypatch.setattr("os.environ", project.env)


def is_redacted(folder, text):
    return text not in Redactor({}, folder).redact(f"It said {text} to me")


def test_env_files_count_in_every_folder_of_the_repository(project):
    names = [".env", ".env.production.local", ".envrc", "apps/api/.env.test", "ignored/deep/db.env"]
    names += [".envs/.local/.django", "apps/web/.env.example"]
    project.commit({".gitignore": ".env*\nignored/\n"})
    project.write({name: f"API_KEY={SECRET}-{number}\n" for number, name in enumerate(names)})
    redactor = Redactor({}, project.root / "apps/web")
    assert [name for number, name in enumerate(names) if not redactor.find(f"{SECRET}-{number}")] == []


def test_committed_templates_and_packages_hold_no_secret(project):
    setting = f"API_KEY={SECRET}\n"
    project.commit({".env.example": setting})
    project.write({"node_modules/a/.env": setting, ".env/pyvenv.cfg": "", ".env/lib/settings.py": setting})
    assert not is_redacted(project.root, SECRET)


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        (f"use flake\nexport API_KEY='{SECRET}' # ours\n", SECRET),
        (f"API_KEY = {SECRET}\r\nAPI_KEY=overridden-1\r\n", SECRET),
        (f"API_KEY: {SECRET}\n", SECRET),
        (f"API_KEY=`{SECRET}`\n", SECRET),
        (f"# API_KEY={SECRET}\n", SECRET),
        (f"export A=1 API_KEY={SECRET};\n", SECRET),
        (f"\ufeffstripe.key={SECRET}\n", SECRET),
        ('DB_PASSWORD="correct horse, battery"\n', "correct horse, battery"),
        ('DB_PWD="with\\"a-quote"\n', 'with"a-quote'),
        (f'SIGNING_KEY="first-line\n{SECRET}"\n', SECRET),
        (f"DATABASE_URL=postgres://me:{SECRET}@db/shop\n", SECRET),
        (f"DATABASE='Server=db;Password={SECRET};Pooling=true'\n", SECRET),
        (f"FEED_URL=https://example.com/feed?token={SECRET}&page=2\n", SECRET),
        (f"SENTRY_DSN=https://{RANDOM}@example.com/1\n", RANDOM),
        (f"STRIPE=sk_live_{RANDOM}\n", f"sk_live_{RANDOM}"),
        (f"export API_KEY=${{API_KEY:-{RANDOM}}}\n", RANDOM),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_secret_is_found_however_it_is_written(tmp_path, text, secret, encoding):
    (tmp_path / ".env.local").write_bytes(text.encode(encoding))
    assert Redactor({}, tmp_path).redact(f"({secret})") == "([redacted])"


def test_a_secret_is_found_where_a_program_has_escaped_it(tmp_path):
    redactor = Redactor({"DB_PASSWORD": 'p@ss/"word"1'}, tmp_path)
    assert redactor.redact('p%40ss%2F%22word%221 p@ss/\\"word\\"1') == "[redacted] [redacted]"


def test_ordinary_settings_are_no_secrets(tmp_path):
    settings = {
        "MODEL": "claude-sonnet-4-5-20250929",
        "API_URL": "http://localhost:8080/v1?page=12345678",
        "API_KEY": "$OTHER_API_KEY",
        "TOKEN": "$(pass show token)",
        "NEXT_PUBLIC_MAPS": RANDOM,
        "CLIENT_ID": RANDOM,
        "DB_PASSWORD": "postgres",
    }
    (tmp_path / ".envrc").write_text("".join(f"export {name}={value}\n" for name, value in settings.items()))
    assert [value for value in settings.values() if is_redacted(tmp_path, value)] == []


def would_leak(project, script):
    """Whether the commits that the script makes, each with `save MESSAGE`, could not be pushed."""
    published = project.git("rev-parse", "HEAD")
    save = 'save() { git add -A && git -c user.name=T -c user.email=t@example.com commit -qm "$1"; }'
    project.sh(f"set -e; {save}; {script}")
    store = SnapshotStore.create(project.base / "store.git", Repository(project.root))
    return adds_a_secret(
        store, Redactor({"API_KEY": SECRET}, project.root), published, project.git("rev-parse", "HEAD")
    )


@pytest.mark.parametrize(
    "script",
    [
        f"echo {SECRET} > a; save One; rm a; save Two",
        f"echo a > a; save 'Use {SECRET}'",
        f"touch {SECRET}.txt; save Empty",
        f"mkdir {SECRET}; mv n {SECRET}; save Moved",
        f"ln -s {SECRET} link; save Link",
        f"printf '\\0\\377%s' {SECRET} > a; echo 'a -diff' > .gitattributes; save Binary",
        f"echo {SECRET} | iconv -t UTF-16 > a; save Wide",
        f"echo {SECRET} | base64 > a; save Encoded",
        f"echo ghp_{RANDOM}{RANDOM} > a; save Shaped",
    ],
)
def test_a_secret_is_found_in_any_part_of_any_commit(counting, script):
    assert would_leak(counting, script)


@pytest.mark.slow
def test_a_secret_is_found_in_a_large_file(counting):
    counting.env["PATH"] += f":{tool('git-lfs').parent}"
    assert would_leak(
        counting, f"git lfs install --local; git lfs track a.bin; echo {SECRET} > a.bin; save Large"
    )


def test_what_the_remote_has_already_is_no_leak(project):
    project.commit({".env.test": f"SECRET_KEY={RANDOM}\n"})
    assert not would_leak(project, f"echo {RANDOM} > test_login.py; save Test")
