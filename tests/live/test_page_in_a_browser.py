"""Each action and each refusal of the live page, in Chromium. It is one test, so that one browser and one server start."""

import json
import os
import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress

import pytest
from live.served import Served
from project import COUNTING, PYTHON, Project, need_sandbox, wait_for
from views.test_in_a_browser import WORST_CONTRAST

HOSTILE = "<img src=x onerror=document.title='owned'></code><script>alert(1)</script>{{7*7}}"
AGENT = f"""
if ! [ -e "$OUT/go" ]; then echo "{HOSTILE}"; echo '{{"cost": 0.25}}' > "$SHEARPIN_USAGE"; sleep 600; fi
if grep -q 'On notes.txt:2' "$SHEARPIN_PROMPT"; then echo third >> notes.txt
elif grep -q 'To zero' "$SHEARPIN_PROMPT"; then echo 0 > n; printf '%s\\n' first "{HOSTILE}" > notes.txt
else echo "How far? {HOSTILE}" > "$SHEARPIN_QUESTION"; fi
"""
ENTER, DOWN, CONTROL = "\ue007", "\ue015", "\ue009"


class Scene:
    """The browser, the server and the project that the steps share."""

    def __init__(self, browser, project):
        self.browser, self.project, self.server = browser, project, Served(project)
        self.server.log_in()

    def text(self, selector="body"):
        script = "return [...document.querySelectorAll(arguments[0])].map(it => it.innerText).join('\\n')"
        return self.browser.execute_script(script, selector)

    def see(self, words, selector="body"):
        with suppress(AssertionError):
            wait_for(lambda: words in self.text(selector), every=0.2)
        assert words in self.text(selector), self.text()

    def find(self, selector):
        return wait_for(lambda: self.browser.all(selector), every=0.2)[0]

    def press(self, selector):
        self.find(selector).send_keys(ENTER)

    def open(self, name):
        self.press("#home")
        self.press(f"[id='entry-{name}'] a")
        self.see(name, ".masthead")

    def status(self, name):
        return self.project.shearpin("status", name, "--json").json

    @contextmanager
    def unconfined_job(self):
        run = self.project.run("sleep 600", "--sandbox", "off", "--detach", done="test -e missing").json[
            "run"
        ]
        try:
            yield
        finally:
            self.project.shearpin("stop", run)


@pytest.mark.slow
def test_the_live_page_in_chromium(counting, tmp_path, subtests):
    need_sandbox()
    # Selenium takes a while to import, and the quick tests collect this file too.
    from views.browser import Browser

    with Browser(tmp_path, reaches_loopback=True) as browser:
        scene = Scene(browser, counting)
        steps = (opens_once, steers_and_stops, answers, asks_for_changes, accepts, consents_and_rejects)
        try:
            for step in (
                *steps,
                shows_loops_and_guards,
                opens_on_a_phone,
                refuses_other_sites,
                outlives_the_server,
            ):
                with subtests.test(step.__name__):
                    step(scene)
        finally:
            counting.shearpin("stop", "--all")
    secret = scene.server.secret
    for path in filter(os.path.isfile, tmp_path.rglob("*")):
        data = path.read_bytes()
        assert secret.encode() not in data and secret.encode("utf-16-le") not in data, path


def opens_once(scene):
    browser, address = scene.browser, scene.server.address
    browser.visit(address.partition("?")[0])
    scene.see("This page needs a new address")
    browser.visit(address)
    scene.see("No runs yet")
    assert "key" not in browser.current_url and scene.server.secret not in browser.page_source

    first_tab = browser.current_window_handle
    browser.switch_to.new_window("tab")
    browser.get(address)
    scene.see("This address has been used")
    scene.press("#locked a")
    scene.see("No runs yet")
    browser.close()
    browser.switch_to.window(first_tab)
    browser.execute_async_script(
        "const look = async () => (await navigator.serviceWorker.getRegistration('/holder/'))?.active"
        " ? arguments[0]() : setTimeout(look, 50); look()"
    )
    browser.refresh()
    scene.see("No runs yet")


def steers_and_stops(scene):
    scene.run = scene.project.run(AGENT, "--detach").json["run"]
    scene.see(HOSTILE, "#running")
    scene.open(scene.run)
    for words in ("The agent is working on turn 1", HOSTILE, "5 → 5", "$0.25"):
        scene.see(words, "#present")
    scene.press("#steer button")
    scene.see("the text is empty", "#outcome")

    scene.find("#message").send_keys("Go gently")
    scene.project.shearpin("steer", "-m", "From a terminal")
    scene.see("From a terminal")
    # The update has left the text and the focus where they were.
    scene.browser.switch_to.active_element.send_keys(", please", CONTROL + ENTER)
    scene.see("Go gently, please")
    scene.press("#stop button")
    scene.see("The run ended before this advice was used")
    assert scene.status(scene.run)["outcome"] == "stopped"


def answers(scene):
    (scene.project.out / "go").touch()
    scene.see("Stopped", "#outcome")
    wait_for(lambda: not list(scene.project.state.glob("live/*")))
    scene.open(scene.run)
    scene.press("#resume button")
    scene.see(f"How far? {HOSTILE}", "#answer")
    assert "Go gently, please" in scene.project.prompt(2)
    scene.press("#home")
    scene.see("Answer", "#waiting")
    scene.open(scene.run)
    scene.find("#answer-text").send_keys("To zero")
    scene.press("#answer button")
    scene.see("Passed", "h1")
    scene.see(HOSTILE, "#files")
    assert not scene.browser.all("#view :is(img, script)") and scene.browser.title.startswith("Passed")


def asks_for_changes(scene):
    scene.old_commit = scene.status(scene.run)["best"]
    scene.browser.execute_script("document.querySelector('#outcome button').click()")
    scene.press("details:has(> #turn-3) > summary")
    scene.find("#turn-3 ins[data-file='n']").click()
    scene.browser.switch_to.active_element.send_keys("Good", CONTROL + ENTER)
    scene.find("#files .code:has([data-file='notes.txt'])").send_keys(DOWN, DOWN, ENTER)
    scene.see("notes.txt:2", "dialog")
    scene.browser.switch_to.active_element.send_keys("Add a third line", CONTROL + ENTER)
    scene.see("Add a third line", "#files")
    scene.press("#changes .buttons button")
    scene.see("third", "#files ins")
    scene.see("Passed", "h1")
    prompt = scene.project.prompt(4)
    assert "On n:1 (`0`, in the diff of turn 3): Good" in prompt
    assert f"On notes.txt:2 (`{HOSTILE}`): Add a third line" in prompt
    assert scene.text("#comments, .comment").strip() == ""


def is_refused_while_unconfined(scene, form, command):
    """The button is disabled. A page that is out of date still has it, so the server refuses too."""
    with scene.unconfined_job():
        scene.see(command, form)
        scene.browser.execute_script("arguments[0].disabled = false", scene.find(f"{form} button:disabled"))
        scene.press(f"{form} button")
        scene.see("A job with no sandbox is live", "#outcome")
        scene.see(command, "#outcome")
    wait_for(lambda: command not in scene.text(form), every=0.2)


def press_with_old_data(scene, form, name, value):
    """Submit a form as a page would that has missed an update."""
    script = """const [form, name, value] = arguments, real = form.dataset[name];
        form.dataset[name] = value; form.requestSubmit(); form.dataset[name] = real"""
    scene.browser.execute_script(script, scene.find(form), name, value)


def accepts(scene):
    is_refused_while_unconfined(scene, "#accept", f"shearpin accept {scene.run} --at")
    press_with_old_data(scene, "#accept", "commit", scene.old_commit)
    scene.see(f"and not {scene.old_commit[:7]}", "#outcome")
    assert (scene.project.root / "n").read_text() == "5\n"
    commit = scene.status(scene.run)["best"][:7]
    scene.see(f"Accept {commit}", "#accept")
    scene.press("#accept button")
    scene.see(f"Accepted {scene.run} at {commit}", "#outcome")
    scene.see("accepted by")
    assert (scene.project.root / "notes.txt").read_text().endswith("third\n")


def consents_and_rejects(scene):
    project = Project(scene.project.base, "python").commit(PYTHON)
    agent = "sed -i 's/== 5/== -1/' test_calc.py"
    run = project.run(agent, "--max-turns", "1", done="pytest -q").json["run"]
    scene.open(run)
    scene.see("== -1", "#offers ins")
    is_refused_while_unconfined(scene, "#offer-1", f"shearpin consent {run} --turn")
    press_with_old_data(scene, "#offer-1", "shown", "1")
    scene.see("has changed since it was shown", "#outcome")
    scene.press("#offer-1 button")
    scene.see("Passed", "h1")
    scene.find("#message").send_keys("Second thoughts")
    scene.press("#reject button")
    scene.see("press again to reject without them", "#outcome")
    assert scene.status(run)["review"] == "pending"
    scene.press("#reject button")
    scene.see(f"Rejected {run}", "#outcome")
    status = scene.status(run)
    assert (len(status["consents"]), status["review"]) == (1, "rejected")


def shows_loops_and_guards(scene):
    spec = f"only = ['n']\n{COUNTING['loop.toml']}[repeat]\nevery = '1h'\nmax_turns_per_day = 5\n"
    project = Project(scene.project.base, "standing").commit(COUNTING | {"loop.toml": spec, "n": "0\n"})
    loop = project.run("true", "--once").json["run"]
    scene.open(loop)
    scene.press("#accept button")
    scene.see(f"Accepted {loop}", "#outcome")

    guard = scene.project.start("guard", "--upstream", "openai=http://127.0.0.1:9")
    scene.press("#home")
    scene.press("#guards a")
    scene.press("#stop button")
    scene.see("shearpin release")
    assert scene.project.finish(guard).code == 5


class Forwarder(socketserver.BaseRequestHandler):
    def handle(self):
        with socket.create_connection(("127.0.0.1", self.server.target)) as far, suppress(OSError):
            peers = {self.request: far, far: self.request}
            while data := (source := select.select(peers, [], [])[0][0]).recv(65536):
                peers[source].sendall(data)


def opens_on_a_phone(scene):
    browser = scene.browser
    scene.press("#new-address")
    address = scene.find("dialog[open] #address").get_property("value")
    run = scene.project.run("sleep 600", "--detach", done="test -e missing").json["run"]
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Forwarder) as forwarder:
        forwarder.target, forwarder.daemon_threads = scene.server.port, True
        threading.Thread(target=forwarder.serve_forever, daemon=True).start()
        address = address.replace(f":{scene.server.port}/", f":{forwarder.server_address[1]}/")
        browser.visit(address, width=320, scheme="dark")
        assert_is_legible(browser, "dark")
        scene.open(run)
        scene.see("working", "#present")
        assert_is_legible(browser, "dark")
        scene.press("#stop button")
        scene.see("Stopped", "h1")
        events = (json.loads(entry["message"])["message"] for entry in browser.get_log("performance"))
        requests = [each["params"] for each in events if each["method"] == "Network.requestWillBeSent"]
        origin = address.partition("?")[0]
        urls = [each["request"]["url"] for each in requests if each["documentURL"].startswith(origin)]
        assert urls and all(url.startswith((origin, "data:")) for url in urls), urls
        browser.visit(scene.server.press_enter(), width=320)
        forwarder.shutdown()
    assert_is_legible(browser, "light")
    scene.stopped_run = run


def assert_is_legible(browser, scheme):
    background, worst = browser.execute_script(WORST_CONTRAST)
    assert (background > 0.5, worst >= 4.5, browser.overflow()) == (scheme == "light", True, 0), worst


def refuses_other_sites(scene):
    browser, port, first_tab = scene.browser, scene.server.port, scene.browser.current_window_handle
    browser.switch_to.new_window("tab")
    browser.get(f"http://shop.example:{port}/")
    scene.see("The Host header must be")
    browser.get(f"data:text/html,<form method=post action='http://127.0.0.1:{port}/api/keys'><button>Send")
    scene.press("button")
    scene.see("The Origin header is not")
    browser.close()
    browser.switch_to.window(first_tab)


def outlives_the_server(scene):
    run = scene.stopped_run
    wait_for(lambda: not list(scene.project.state.glob("live/*")))
    scene.open(run)
    scene.press("#resume button")
    scene.see("The run goes on", "#outcome")
    os.killpg(scene.server.process.pid, 9)
    scene.see("No server", "#connection")
    assert scene.status(run)["outcome"] == "running"
    assert scene.project.shearpin("stop", run, "--json").json["stopped"] == [run]
