import pytest
from hypothesis import given
from hypothesis import strategies as st

from shearpin.guard.detect.duplicates import is_near_duplicate

SHARED = "The nightly job ran on the usual machines and here is what it found. " * 20
SAME = [
    ("Build passed.", "BUILD   PASSED!!!"),
    ("Done, I pushed it", "done,i pushed it 🎉🎉"),
    ("Deploy finished 🚀", "Deploy finished ✨"),
    ("Tests passed ✅", "Tests passed"),
    ("**Build 12** passed", "Build `12` passed"),
    ("_Build 12_ passed", "Build 12 passed"),
    ("Working on it", "Working on it…"),
    ("Working on it...please wait", "Working on it. Please wait."),
    ("The build passed", "Okay, the build has just passed"),
    (
        "I'm sorry for the confusion. Let me check the repo.",
        "Apologies for the confusion, I'll check the repo now.",
    ),
    ("I can\u2019t reach the server", "I cannot reach the server."),
    ("The deployment is complete.", "The deployment has finished."),
    ("Sorry, I could not find the repository URL.", "I couldn't find the repository URL, sorry."),
    ("I will check the repository URL now.", "I will now verify the repository URL."),
    ("See https://a.io/x.", "see <https://a.io/x>"),
    ("部署完成。", "部署完成\uff01"),
    ("Сборка прошла", "сборка прошла!"),
    ("👍", "👍"),
]
DIFFERENT = [
    ("Build 1041 passed", "Build 1042 passed"),
    ("Build passed", "Build failed"),
    ("db is up", "db is down"),
    ("db is up", "db is not up"),
    ("db is up", "db was up"),
    ("It can connect", "It can't connect"),
    ("It is possible", "It is impossible"),
    ("lint ✅", "lint ❌"),
    ("lint", "lint ❌"),
    ("lint ✅ test", "lint test ✅"),
    ("Mood 😀", "Mood 😢"),
    ("Today ☀️", "Today 🌧"),
    ("- [x] lint", "- [ ] lint"),
    ("<@1> it is ready", "<@2> it is ready"),
    ("Alice, it is ready", "Alicia, it is ready"),
    ("Alice paid Bob", "Bob paid Alice"),
    ("Use plan A", "Use plan B"),
    ("Grade: A", "Grade:"),
    ("Meet at 9 am", "Meet at 9"),
    ("Status of the db: ok", "Status of the db:"),
    ("Ask An about it", "Ask about it"),
    ("A few tests failed", "Few tests failed"),
    ("Balance 5", "Balance -5"),
    ("Balance $5", "Balance -$5"),
    ("Costs $5", "Costs €5"),
    ("Took 1.5 s", "Took 15 s"),
    ("Took .5 s", "Took 5 s"),
    ("x < 5", "x > 5"),
    ("x != 5", "x = 5"),
    ("Use C++", "Use C#"),
    ("Run `rm *`", "Run `rm .`"),
    ("Run `(a + b) * c`", "Run `a + (b * c)`"),
    ("Edit .env", "Edit env"),
    ("Edit src/a.py", "Edit src/A.py"),
    ("Edit /the/file", "Edit /a/file"),
    ("Edit the-file", "Edit a-file"),
    ("Edit done.txt", "Edit finished.txt"),
    ("Token aB3xK9", "Token Ab3Xk9"),
    ("https://youtu.be/aBc", "https://youtu.be/AbC"),
    ("It is 10²", "It is 102"),
    ("Der Test ist fehlgeschlagen", "Der Test ist nicht fehlgeschlagen"),
    ("Il a réussi", "Il n'a pas réussi"),
    ("测试通过", "测试未通过"),
    ("काम हुआ", "कम हुआ"),
    ("ใกล้", "ไกล"),
]


@pytest.mark.parametrize(("a", "b"), SAME)
def test_a_trivial_change_is_a_repeat(a, b):
    assert is_near_duplicate(a, b) and is_near_duplicate(b, a)


@pytest.mark.parametrize(("a", "b"), DIFFERENT)
def test_a_fact_is_never_lost_in_shared_text(a, b):
    assert not is_near_duplicate(a, b) and not is_near_duplicate(b, a)
    assert not is_near_duplicate(f"{SHARED}\n{a}\n{SHARED}", f"{SHARED}\n{b}\n{SHARED}")


@pytest.mark.parametrize(("a", "b"), [("Hello", "Okay"), ("👍", "👎"), ("?", "!"), ("", "hi")])
def test_in_a_bare_message_the_filler_is_the_fact(a, b):
    assert not is_near_duplicate(a, b)


@given(st.text(), st.text())
def test_any_text_repeats_itself_and_order_does_not_matter(a, b):
    assert is_near_duplicate(a, a)
    assert is_near_duplicate(a, b) == is_near_duplicate(b, a)
