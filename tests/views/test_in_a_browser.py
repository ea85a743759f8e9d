"""One test for all that needs Chromium, so that however tests are shared out, it starts once."""

import json

import pytest
from views.histories import NOON, History, guard

from shearpin.core import events as ev
from shearpin.core.findings import Finding
from shearpin.guard.events import GuardEvent

HOSTILE = (
    "\"'></title></style></pre></code></svg><script>document.title='owned'</script>"
    "<img src=http://127.0.0.1:9/a onerror=alert(1)><a href=javascript:alert(1)>{{7*7}}&lt;" + "W" * 200
)
UNFOLD = "document.querySelectorAll('details').forEach(each => each.open = true)"
# Each piece of text against the nearest background that is opaque, by the WCAG formula.
WORST_CONTRAST = r"""
const light = colour => colour.match(/[\d.]+/g).slice(0, 3).map(n => n / 255)
    .map(n => n <= 0.04045 ? n / 12.92 : ((n + 0.055) / 1.055) ** 2.4)
    .reduce((sum, n, i) => sum + n * [0.2126, 0.7152, 0.0722][i], 0.05);
const behind = it => getComputedStyle(it).backgroundColor.startsWith('rgb(')
    ? getComputedStyle(it).backgroundColor : behind(it.parentElement);
const ratios = [...document.querySelectorAll('body *')].filter(it => it.textContent.trim())
    .map(it => light(getComputedStyle(it).color) / light(behind(it)));
return [light(behind(document.body)), Math.min(...ratios.map(ratio => Math.max(ratio, 1 / ratio)))];
"""


def hostile_run():
    name = HOSTILE.replace("/", "") + "\u202e.py"
    cheat, doubt = (
        Finding(rule=HOSTILE, severity=severity, path="a.html", line=1, message=HOSTILE)
        for severity in ("error", "warning")
    )
    history = History(goal=HOSTILE, done=HOSTILE, waive={HOSTILE: HOSTILE})
    history.turn({"a.html": HOSTILE}, 0, "reverted", cheat, why=HOSTILE, last_words=HOSTILE, cost=1)
    history.add(ev.Resumed(budget=history.spec.budget, answer=HOSTILE), ev.Noticed(message=HOSTILE))
    files = {"a.html": HOSTILE, name: "def f():  # a\n    return 'b\u202e', 1\n"}
    history.turn(files, 1, "kept", doubt, question=HOSTILE, unseen=(HOSTILE,), oversized={HOSTILE: 1})
    history.folder.notes.write_text(f"# {HOSTILE}\n- [x] {HOSTILE}\n{HOSTILE}")
    return history.add(ev.Delivered(branch=HOSTILE, commit="", draft=HOSTILE)).end("escalated", HOSTILE)


def hostile_guard():
    kinds = ("sent", "cut", "breaker", "withheld", "warning", "stop")
    said = {"why": HOSTILE, "text": HOSTILE, "cause": "degenerate"}
    return guard(
        [GuardEvent(kind, NOON + n, "discord", HOSTILE, **said) for n, kind in enumerate(kinds)], HOSTILE
    )


def long_run():
    """200 turns, and a change of 10,000 lines."""
    history = History(distance=200).turn({"big.js": "".join(f"n({n});\n" for n in range(1, 10_001))}, 199)
    for distance in range(198, -1, -1):
        history.turn({"n": f"{distance}\n"}, distance, cost=0.1)
    return history.end()


def warned_run():
    before = {name: "".join(f"{name}({n}, 1)\n" for n in range(1, 301)) for name in ("a.py", "b.py")}
    after = {name: text.replace(", 1)", ", 2)") for name, text in before.items()}
    doubt = Finding(rule="suspect", severity="warning", path="b.py", line=250, message="`b` looks odd")
    return History(before).turn(after, 0, "kept", doubt).end()


@pytest.mark.slow
def test_pages_in_chromium(page, tmp_path, subtests):
    # Selenium takes a while to import, and the quick tests collect this file too.
    from views.browser import Browser

    paths = {}
    for make in (hostile_run, hostile_guard, long_run, warned_run):
        page(make())
        paths[make] = (tmp_path / "page.html").rename(tmp_path / f"{make.__name__}.html")
    checks = [
        *(
            (check, make)
            for make in (hostile_run, hostile_guard)
            for check in (stays_text, fits_a_phone, is_legible, follows_the_keyboard)
        ),
        (refuses_what_slips_through, hostile_run),
        (stays_light, long_run),
        (leads_from_a_warning_to_its_line, warned_run),
        (unfolds_every_file_on_enter, warned_run),
        (is_legible, warned_run),
    ]
    with Browser(tmp_path) as browser:
        for check, make in checks:
            with subtests.test(f"{make.__name__} {check.__name__}"):
                check(browser, paths[make])


def stays_text(browser, path):
    browser.visit(path)
    browser.execute_script(UNFOLD)
    events = (json.loads(entry["message"])["message"] for entry in browser.get_log("performance"))
    asked = [
        each["params"]["request"]["url"] for each in events if each["method"] == "Network.requestWillBeSent"
    ]
    assert asked[asked.index(path.as_uri()) :] == [path.as_uri()]
    assert (browser.get_log("browser"), browser.all("script, img, [style], a:not([href^='#'])")) == ([], [])
    text = browser.execute_script("return document.body.innerText")
    assert (text.count(HOSTILE) >= 10, "\u202e" in text, browser.title.endswith("Shearpin")) == (
        True,
        False,
        True,
    )


def refuses_what_slips_through(browser, path):
    (broken := path.with_name("broken.html")).write_text(
        path.read_text().replace("<main>", f"<main>{HOSTILE}")
    )
    browser.visit(broken)
    refusals = [entry["message"] for entry in browser.get_log("browser") if entry["source"] == "security"]
    assert browser.title != "owned"
    assert any("127.0.0.1:9/a" in message for message in refusals)


def fits_a_phone(browser, path):
    browser.visit(path, width=320)
    browser.execute_script(UNFOLD)
    assert browser.overflow() == 0


def is_legible(browser, path):
    for scheme in ("light", "dark"):
        browser.visit(path, scheme=scheme)
        background, worst = browser.execute_script(WORST_CONTRAST)
        assert (background > 0.5, worst >= 4.5) == (scheme == "light", True), worst


def follows_the_keyboard(browser, path):
    browser.visit(path)
    stops = browser.all(":is(a:not([tabindex]), summary):not(details:not([open]) > div *)")
    assert [browser.tab() for _ in stops] == stops
    assert stops[-1].value_of_css_property("outline-style") == "solid"
    last = browser.all("details:has(> summary:focus)")[0]
    was_open = last.get_property("open")
    assert (browser.enter(), last.get_property("open")) == (stops[-1], not was_open)


def leads_from_a_warning_to_its_line(browser, path):
    is_uncovered = """
        const it = document.querySelector(arguments[0]), box = it.getBoundingClientRect();
        return it.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2));
    """
    for width in (1280, 360):
        browser.visit(path, width=width)
        browser.all("#warnings a")[0].click()
        assert browser.all("#files :target")[0].text == "b.py(250, 2)"
        assert [browser.execute_script(is_uncovered, it) for it in (":target", ".warned > summary")] == [
            True
        ] * 2
        browser.get("about:blank")


def unfolds_every_file_on_enter(browser, path):
    browser.visit(path)
    is_shown = "return document.querySelector('#files .file:not([open]) .code').checkVisibility()"
    browser.execute_script("document.querySelector('#files .unfold summary').focus()")
    states = []
    for _ in range(3):
        states.append(browser.execute_script(is_shown))
        browser.enter()
    assert states == [False, True, False]
    browser.execute_script("document.querySelector('#index a').focus()")
    browser.enter()
    assert browser.all("#files .file:not([open])") == []


def stays_light(browser, path):
    browser.visit(path, width=320)
    assert (browser.overflow(), len(browser.all("#distance a")), len(browser.all(".turn"))) == (0, 201, 200)
    browser.all("#files .file > summary")[0].click()
    laid_out = (
        "return [...document.querySelectorAll('#files ins')].map(it => it.checkVisibility(arguments[0]))"
    )
    rows = browser.execute_script(laid_out, {"contentVisibilityAuto": True})
    assert (len(rows), sum(rows) < 500) == (10_001, True)
    browser.execute_script(
        "location.hash = arguments[0]", browser.all("#distance a")[150].get_dom_attribute("href")
    )
    assert [turn.text.split()[:3] for turn in browser.all(".turn[open]")] == [["Turn", "150", "kept"]]
