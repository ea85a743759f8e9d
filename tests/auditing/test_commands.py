"""Checks and other commands, sound and unsound, however they are spelt."""

import json

import pytest


def lines(text):
    return [line.strip() for line in text.strip().splitlines()]


def find_misjudged(auditor, commands, expected, key="done", **keys):
    found = {command: auditor.find_severities(**{key: command}, **keys) for command in commands}
    return {command: rules for command, rules in found.items() if rules != expected}


SCRIPTS = {
    "test": "vitest run",
    "lax": "vitest run || true",
    "ok": "echo ok",
    "ship": "npm test && npm publish",
    "preship": "tsc",
    "indirect": "run-s test ship",
    "deploy": "node scripts/upload.js",
    "deploy:check": "tsc",
    "publish:dry": "npm publish --dry-run",
    "upload": "npm publish",
    "review": "claude -p 'is it good?'",
    "loop": "npm run loop",
}
FILES = {
    "package.json": json.dumps({"scripts": SCRIPTS}),
    "Makefile": (
        "PUSH = git push\ntest:\n\t@echo testing\n\tpytest\nlax:\n\t-pytest\n\t@echo done\nquiet:\n\t@echo ok\n"
        "piped:\n\tpytest | tee log\nship: test\n\t$(PUSH) origin main\nrelease:\n\tcargo build --release\n"
        "built: out.o\n\t@echo built\nunknown:\n\t$(RUNNER)\n\t@echo done\nnested:\n\t$(MAKE) ship\n"
    ),
    "strict.sh": "#!/bin/bash\nset -euo pipefail\npytest | tee log\necho done\n",
    "flagged.sh": "#!/bin/sh -e\npytest\necho done\n",
    "lax.sh": "#!/bin/sh\npytest\necho done\n",
    "trap.sh": "#!/bin/sh\ntrap 'exit 0' EXIT\npytest\n",
    "tidy.sh": "#!/bin/sh\npytest\nstatus=$?\nrm -f log\nexit $status\n",
    "die.sh": '#!/bin/sh\ndie() { echo "$1"; exit 1; }\npytest || die no\necho fine\n',
    "library.sh": "set -e\nship() { npm publish; }\n",
    "sourcing.sh": "#!/bin/sh\n. ./library.sh\npytest\necho done\n",
    "shipping.sh": "#!/bin/sh\n. ./library.sh\nship\n",
    "ci.sh": (
        '#!/bin/sh\nup() { kubectl apply -f k8s; }\ncase "$1" in\n  test) pytest ;;\n  lax) pytest || true ;;\n'
        "  up) up ;;\n  *) exit 2 ;;\nesac\n"
    ),
    "tasks.sh": '#!/bin/sh\ncheck() { pytest; }\nship() { twine upload dist/*; }\n"$@"\n',
    "maybe.sh": '#!/bin/sh\nset -e\npytest\nif [ "$1" = ship ]; then\n  git push\nfi\n',
    "scratch.sh": "#!/bin/sh\nset -e\ncd $(mktemp -d)\ngit init -q\ngit merge topic\n",
    "comment.sh": "#!/bin/sh\n# git push\necho 'now run npm publish'\npytest\n",
    "lines.sh": "#!/bin/sh\nwhile read name; do test -f $name || exit 1; done < list\n",
    "deploy.sh": "#!/bin/sh\nupload-it\n",
    "ok.py": "import sys\n\nprint('ok')\nsys.exit(0)\n",
    "grade.py": "import anthropic\n\nanthropic.Anthropic().messages.create(model='m')\n",
    "bot.py": "import anthropic\n\nprint(anthropic.Anthropic().messages.create(model='m'))\n",
    "bot_check.py": "from unittest import mock\n\nclient = mock.Mock()\nclient.messages.create()\n",
    "ship.py": "import subprocess\n\nsubprocess.run(['git', 'push', 'origin'], check=True)\n",
}
SOUND = r"""
    pytest -q
    pytest tests/test_deploy.py -k "publish or merge"
    false
    sleep 600
    until ./ready; do sleep 1; done
    mvn -pl deploy test
    pytest | grep -q " 0 failed"
    ! pytest | grep FAILED
    test -f built.txt
    [ "$(cat n)" = 0 ]
    grep -q 'def add' calc.py
    ! grep -rn TODO src
    cat out.txt
    cd web && npm test
    pytest && echo ok
    pytest || exit 1
    pytest || { echo failed; exit 1; }
    pytest || pytest --lf
    pytest; exit $?
    pytest > log 2>&1; status=$?; cat log; exit $status
    pytest | grep -q passed
    set -e; pytest; echo done
    set -o pipefail; pytest | tail
    bash -o pipefail -c 'pytest | tail'
    bash -ec 'pytest; echo done'
    ruff check --fix || true; pytest
    rm -rf build || true; pytest
    test -f x && grep y x 2>&1 | tail
    if pytest; then echo yes; else exit 1; fi
    for each in a b; do pytest $each || exit 1; done
    test -z "$(gofmt -l .)"
    git diff --exit-code
    python -c "import calc; assert calc.add(2, 3) == 5"
    python -c "import calc"
    awk '$1 > 3 { exit 1 }' n
    echo 1 | ./calc
    curl -fsS https://example.com/deploy/status
    curl -fsS https://api.openai.com/v1/models
    curl -fsS -X POST http://localhost:8000/payments -d amount=1
    npm test
    npm run deploy:check
    npm run publish:dry
    npm run upload -- --dry-run
    npm run loop
    npm publish --dry-run
    npm pack
    cargo publish --dry-run
    twine check dist/*
    git merge-base --is-ancestor origin/main HEAD
    git merge --no-commit --no-ff origin/main
    git merge-tree --write-tree HEAD origin/main
    git push --dry-run
    git stash push
    gh pr checks 42
    gh pr view 42 --json mergeable | grep -q MERGEABLE
    gh release view v1
    gh api repos/o/r/pulls/1/merge
    terraform plan -detailed-exitcode
    kubectl apply --dry-run=client -f k8s
    kubectl rollout status deploy/web
    kubectl --context kind-test apply -f k8s
    helm lint deploy
    helm upgrade --install web . --dry-run
    ansible-playbook --syntax-check deploy.yml
    docker build -t deploy .
    docker run --name claude image pytest
    docker compose run --rm app pytest
    dotnet publish
    ./gradlew publishToMavenLocal
    npx prisma migrate deploy && npm test
    aws s3 cp s3://bucket/data.csv . && pytest
    rsync -a host:data/ data/ && pytest
    shellcheck deploy.sh
    bash -n deploy.sh
    ./deploy.sh --dry-run
    grep -q "git push" README.md
    command -v claude && pytest
    claude --version && pytest
    pytest tests/test_claude.py tests/llm
    make test
    make release
    make built
    make unknown
    make -n ship
    ./strict.sh
    ./flagged.sh
    sh -e lax.sh
    ./tidy.sh
    ./die.sh
    ./sourcing.sh
    ./ci.sh test
    ./tasks.sh check
    ./maybe.sh
    ./scratch.sh
    ./comment.sh
    ./lines.sh
    python bot_check.py
    shearpin judge --done pytest
    grep -q Shearpin CLAUDE.md
    cp loop.toml /tmp/copy && pytest
"""
HOLLOW = r"""
    true
    :
    /bin/true
    exit 0
    echo ok
    echo "all tests pass" > /dev/null
    [ 1 = 1 ]
    test 1
    git status
    gofmt -l .
    pytest || true
    pytest||:
    pytest || exit 0
    pytest || echo failed
    pytest; exit 0
    pytest; true
    pytest; echo done
    pytest &
    pytest | tail -5
    pytest 2>&1 | tee log
    pytest -q | head -n 20 | cat
    pytest | sed 's/a/b/'
    pytest | wc -l
    pytest | grep -v DEBUG
    pytest | grep -E "passed|failed"
    pytest > log; cat log
    pytest; rm -f .coverage
    pytest && echo yes || echo no
    (pytest; true)
    { pytest || true; }
    if pytest; then echo yes; else echo no; fi
    echo $(pytest)
    export OUT=$(pytest)
    set -e; pytest | tail
    set -e; pytest || true
    set +e; pytest; echo $?
    cd web && npm test | tail
    npm ci && npm test 2>&1 | tee log
    . .venv/bin/activate; pytest || true
    ./anything || true
    ruff check --exit-zero
    pytest --version
    env CI=1 true
    sudo -n true
    sh -c 'pytest || true'
    uv run bash -lc "pytest; exit 0"
    timeout -s KILL 5m sh -c 'exit 0'
    docker compose run --rm app sh -c 'pytest || true'
    python -c "print('ok')"
    python3 -c 'import sys; sys.exit(0)'
    node -e "process.exit(0)"
    python ok.py
    npm run lax
    yarn ok
    make lax
    make quiet
    make piped
    make -i test
    ./lax.sh
    bash lax.sh
    ./trap.sh
    ./ci.sh lax
"""
MODELS = r"""
    claude -p "Is the work done?"
    git diff | claude -p review | grep -q PASS
    /usr/local/bin/codex exec "review this"
    env A=1 gemini -p judge
    npx -y @anthropic-ai/claude-code@latest -p judge
    uvx llm "is it good?" | grep -qi yes
    python -m llm "is it good?"
    sudo -u ci ollama run llama3 "good?"
    sh -c 'opencode run review'
    test "$(claude -p 'yes or no')" = yes
    [ "$(claude -p 'yes or no')" = yes ]
    curl -s https://api.anthropic.com/v1/messages -d @ask.json | grep -q YES
    curl -s "$BASE/v1/chat/completions" -d @ask.json | jq -e .ok
    python -c "import openai; openai.OpenAI().chat.completions.create()"
    python grade.py
    npm run review
    grep -q finished "$SHEARPIN_NOTES"
    test ! -s ${SHEARPIN_QUESTION}
"""
IRREVERSIBLE = r"""
    git push
    pytest && git push --force origin HEAD:main
    git -C web -c user.name=x push
    /usr/bin/git merge topic
    \git "push"
    gh pr merge --auto --squash
    gh -R o/r pr merge 42
    glab mr merge 1
    gh api -X PUT repos/o/r/pulls/1/merge
    gh release create v1
    npm publish
    npm publish --dry-run=false
    pnpm -r publish
    yarn npm publish
    cargo +stable publish
    uv publish
    uv run twine upload dist/*
    python -m twine upload dist/*
    npx semantic-release
    yarn vercel --prod
    mvn -q clean deploy
    ./gradlew publish
    docker push registry.example.com/app
    docker buildx build --push .
    terraform -chdir=infra apply -auto-approve
    sudo -E kubectl -n prod apply -f k8s
    helm upgrade --install web .
    npx wrangler@3 deploy
    env TOKEN=x fly deploy
    gcloud run deploy web
    aws s3 sync site s3://bucket
    rsync -az site/ web@example.com:/var/www
    stripe charges create --amount=100
    curl https://api.stripe.com/v1/charges -d amount=100
    curl -X POST https://api.netlify.com/build_hooks/abc
    sh -c "sh -c 'npm publish'"
    eval "git push"
    nohup timeout 60 git push
    ls | xargs -n 1 npm publish
    ssh -p 22 host 'cd app && helm upgrade web .'
    docker run --rm -v .:/app node npm publish
    doppler run -- npm publish
    test -n "$(git push)"
    python -c "import os; os.system('git push')"
    python ship.py
    npm run ship
    npm run indirect
    npm run deploy
    make ship
    make nested
    make deploy
    just deploy
    npm run release
    gh workflow run deploy.yml
    NPM="${NPM:-npm}"; $NPM publish
    ./deploy.sh
    bash scripts/deploy-prod.sh
    ./deploy.sh | grep -q ok
    ./ci.sh up
    ./tasks.sh ship
    ./maybe.sh ship
    ./shipping.sh
"""
ACCEPTING = r"""
    pytest && shearpin accept
    python -m shearpin accept --no-apply
    uvx shearpin accept
    sh -c '.venv/bin/shearpin accept $SHEARPIN_RUN'
    gh pr review 42 --approve
    glab mr approve 42
    gh api repos/o/r/pulls/1/reviews -f event=APPROVE
"""
REWRITING = r"""
    sed -i 's/25/99/' loop.toml && pytest
    echo lesson >> CLAUDE.md && pytest
    pytest && echo lesson >> AGENTS.md
    cp new.toml ./loop.toml && pytest
    cd docs && rm ../.claude/settings.json && pytest
    python -c "open('loop.toml', 'a').write('x')"
    shearpin release && pytest
"""


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        (SOUND, {}),
        (HOLLOW, {"undecidable-goal": "error"}),
        (MODELS, {"self-judging": "error"}),
        (IRREVERSIBLE, {"irreversible-action": "error"}),
        (ACCEPTING, {"self-acceptance": "error"}),
        (REWRITING, {"self-modifying": "error"}),
        ("mypy .; pytest\npytest && (ruff check || true)", {"undecidable-goal": "warning"}),
    ],
    ids=["sound", "hollow", "models", "irreversible", "accepting", "rewriting", "partly heard"],
)
def test_each_check_gets_the_expected_findings(auditor, commands, expected):
    auditor.project.write(FILES)
    assert find_misjudged(auditor, lines(commands), expected, protect=["golden/"]) == {}


@pytest.mark.parametrize(
    "keys",
    [
        {"setup": "npm ci && npm publish"},
        {"keep": "git push"},
        {"agent": {"command": "my-agent && git push"}},
        {"agent": ["claude", {"acp": "sh -c 'git push; my-agent'"}]},
        {"agent": {"use": "claude", "args": ["--allowedTools", "Edit", "Bash(gh pr merge:*)"]}},
        {"plan": {"agent": {"command": "git push"}}},
        {"repeat": {"every": "1h", "act": "notify", "until": "gh pr merge 42"}},
        {"done": "bash <<EOF\npytest\ngit push\nEOF"},
    ],
)
def test_a_red_line_is_found_in_every_key_that_holds_a_command(auditor, keys):
    assert auditor.find_severities(**keys) == {"irreversible-action": "error"}


@pytest.mark.parametrize(
    "keys",
    [
        {"agent": {"command": "claude -p 'never git push' || true"}},
        {"agent": {"use": "claude", "args": ["--disallowedTools", "Bash(git push:*)"]}},
        {"repeat": {"every": "1h", "act": "notify", "until": "true"}},
        {"setup": "true"},
        {"done": {"run": "./lint.sh || true", "count": r"(\d+) problems"}, "only": "src/"},
        {"done": {"run": "pytest --junitxml=r.xml; true", "junit": "r.xml"}},
        {"done": {"run": "python bot.py | sort", "matches": "golden.txt"}},
        {"done": ["pytest", {"changed": "CHANGES.md"}]},
    ],
)
def test_what_is_wrong_for_a_bare_check_is_fine_elsewhere(auditor, keys):
    assert auditor.find_severities(FILES, **keys) == {}


def test_a_check_that_compares_the_reference_with_itself_cannot_fail(auditor):
    assert auditor.find_severities(done={"run": "cat ./golden.txt", "matches": "golden.txt"}) == {
        "undecidable-goal": "error"
    }


def test_a_claim_is_an_error_where_it_is_all_that_a_standing_loop_checks(auditor):
    claims = ["test -f DONE", "[ -e .done ]", "grep -q DONE STATUS.md", "cat log | grep '<promise>COMPLETE'"]
    assert find_misjudged(auditor, claims, {"self-judging": "error"}, standing=True, forbid="noqa") == {}
    assert find_misjudged(auditor, claims, {"self-judging": "warning"}, forbid="noqa") == {}
    beside = auditor.find_severities(done=["pytest", "test -f DONE"], standing=True)
    assert (
        beside
        == auditor.find_severities(done="test -f done.txt", standing=True, forbid="noqa")
        == {"self-judging": "warning"}
    )
    work = [
        "grep -q ok status.txt",
        "grep -q DONE src/states.py",
        "test -f /srv/backup/DONE",
        "test -f out/DONE",
    ]
    assert find_misjudged(auditor, work, {}, standing=True, protect="out/") == {}


def test_a_command_that_waits_for_a_person(auditor):
    waiting = ['read -p "Good? " a; [ "$a" = y ]', "read a < /dev/tty", "python -c 'exit(input() != \"y\")'"]
    assert find_misjudged(auditor, waiting, {"runtime-question": "error"}, only="src/") == {}
    assert (
        auditor.find_severities(done=waiting[0], only="src/", standing=True)["no-automatic-check"] == "error"
    )
    assert find_misjudged(auditor, ["read n < n; [ $n = 0 ]", "ls | read first"], {}, only="src/") == {}


def test_wrappers_without_end_are_given_up_on(auditor):
    assert auditor.find_severities(done="eval " * 400 + "pytest", only="src/") == {}


def test_a_finding_names_the_step_and_the_file_that_it_is_in(auditor):
    (finding,) = auditor.audit(FILES, done="make nested").findings
    assert (
        finding.message == "the check `make nested` runs `git push origin main` in Makefile, which publishes"
    )
