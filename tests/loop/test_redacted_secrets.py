"""These tests check that no secret reaches a run's records or its output."""

import pytest
from toolbox import write

KEY, LOGIN, RENEWED = "plain-Zq7Xw2Lm9Rt4Yb6N", "login-c8Vd1Hf3Jg5Kp0Ts", "renewed-2Ua4We6Qr8Ty0"
SHAPED = "sk-ant-api03-" + "Ab3" * 12


def recorded(project, *results):
    files = (path for path in project.state.rglob("*") if path.is_file() and "store.git" not in path.parts)
    shown = (result.out + result.err for result in (*results, project.shearpin("report")))
    return "".join([*(path.read_text(errors="replace") for path in files), *shown])


def test_no_secret_that_an_agent_or_a_check_prints_is_recorded(counting):
    login = counting.base / "home/.codex/auth.json"
    write(login.parent, {login.name: f'{{"tokens": {{"access_token": "{LOGIN}"}}}}'})
    write(counting.out, {"renewed": f'{{"access_token": "{RENEWED}"}}', "shaped": SHAPED})
    spill = 'echo "spilt $SOME_API_KEY"; cat ~/.codex/auth.json "$OUT/shaped"; echo'
    in_pieces = 'printf %.9s "$SOME_API_KEY"; sleep 0.2; echo "${SOME_API_KEY#?????????}"'
    agent = f"""({spill}; cp "$OUT/renewed" ~/.codex/auth.json; {spill}) | tee "$SHEARPIN_NOTES"; {in_pieces}
        [ $SHEARPIN_TURN = 1 ] || cp "$SHEARPIN_NOTES" "$SHEARPIN_QUESTION" """
    run = counting.run(agent, "--writable", "~/.codex", done=f"{spill}; false", env={"SOME_API_KEY": KEY})
    assert (run.code, "spilt [redacted $SOME_API_KEY]" in counting.prompt(2)) == (4, True)
    text = recorded(counting, run)
    assert [secret for secret in (KEY, KEY[9:], LOGIN, RENEWED, SHAPED) if secret in text] == []


@pytest.mark.slow
def test_a_secret_in_the_agents_command_is_used_and_not_recorded_and_the_run_resumes(counting):
    counting.env["SOME_API_KEY"] = KEY
    first = counting.run(
        f'[ "$SOME_API_KEY" = {KEY} ] && echo $((2 - SHEARPIN_TURN)) > n', "--max-turns", "1"
    )
    keyless = counting.shearpin("resume", env={"SOME_API_KEY": ""})
    assert (first.results, keyless.code, "export that variable again" in keyless.err) == (["kept"], 2, True)
    resumed = counting.shearpin("resume", "--max-turns", "2")
    assert resumed.code == 0
    assert KEY not in recorded(counting, first, resumed)
