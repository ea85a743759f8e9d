import json
import pickle
import random
from pathlib import Path

import pytest

from shearpin.guard.detect.degeneration import DegenerationDetector

ROOT = Path(__file__).parents[2]
NUMBERS = range(1, 200)


def load_corpus(name, label):
    texts = map(json.loads, (ROOT / "benchmarks/runaway" / name).read_bytes().splitlines())
    return [text["text"] for text in texts if text["label"] == label]


def measure_share_cut(texts):
    return sum(bool(DegenerationDetector().feed(text)) for text in texts) / len(texts)


@pytest.mark.parametrize("name", ["texts.jsonl", "voices.jsonl"])
def test_most_runaways_are_cut_and_healthy_texts_are_not(name):
    assert measure_share_cut(load_corpus(name, "runaway")) >= 0.75
    assert measure_share_cut(load_corpus(name, "healthy")) <= 0.02


def test_this_projects_own_docs_and_source_are_left_alone():
    files = [*ROOT.glob("docs/*.md"), *ROOT.glob("src/shearpin/loop/*.py")]
    assert files and [file.name for file in files if DegenerationDetector().feed(file.read_text())] == []


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("I will check the logs again. ", "logs"),
        ("Attempt {n}: retrying the request.\n", "retrying the request"),
        ("Let me read `src/app/main.py` again (try {n}).\n", "src/app/main.py"),
        ("第{n}次尝试。我再检查一下这个文件。\n", "检查"),
        ('<tool_call>{{"name": "ls"}}</tool_call>\n', "tool_call"),
        ("\n" * 20, "blank space"),
        ("\x1b[2Jagain and again \ud800", "again and again"),
    ],
)
def test_the_reason_names_what_repeats(line, named):
    detector = DegenerationDetector()
    reason = detector.feed("".join(line.format(n=n) for n in NUMBERS))
    assert named in reason and reason.isprintable() and len(reason) < 120
    assert detector.feed("Something new.") == reason


@pytest.mark.parametrize(
    "line",
    [
        lambda n: f"ok {n} - parses the sample number {n}",
        lambda n: f"test parser::case_{n} ... ok",
        lambda n: f"2026-03-02T10:{n // 60:02}:{n % 60:02}Z heartbeat received from the primary node",
        lambda n: f"{n}. Rename photo-{n}.jpg to holiday-{n}.jpg",
        lambda n: f"{n} times 7 is equal to {n * 7}.",
        lambda n: f"The number {n} is {'odd' if n % 2 else 'even'}.",
        lambda n: f"{200 - n} bottles of beer on the wall, take one down and pass it around.",
        lambda n: f"- name: worker-{n}\n  replicas: 2\n  enabled: true",
        lambda n: f"case {n}:\n  return true",
        lambda n: f"| {n} | not started | nobody |",
        lambda n: "[0, 0, 0, 0, 0, 0, 0, 0],",
    ],
)
def test_what_repeats_by_nature_is_left_alone(line):
    assert DegenerationDetector().feed("\n".join(map(line, NUMBERS))) is None


def test_a_long_passage_may_be_given_three_times_but_not_for_ever():
    chance = random.Random(1)
    passage = " ".join("".join(chance.choices("aeioulmnrst", k=5)) for _ in range(400)) + ".\n"
    assert DegenerationDetector().feed(passage * 3) is None
    assert "long passage" in DegenerationDetector().feed(passage * 8)


def test_a_fence_shields_only_what_is_in_it():
    counting = "".join(f"Waiting for the lock, attempt {n}.\n" for n in NUMBERS)
    assert DegenerationDetector().feed(f"```text\n{counting}```\n") is None
    assert DegenerationDetector().feed(f"```text\nhello\n```\n{counting}")


def test_the_answer_is_the_same_however_the_text_is_split():
    chance = random.Random(1)
    for text in load_corpus("texts.jsonl", "runaway")[::4] + load_corpus("texts.jsonl", "healthy")[::12]:
        detector, at, reason = DegenerationDetector(), 0, None
        while at < len(text) and not reason:
            size = chance.choice([0, 1, 4, 30, 700])
            reason, at = detector.feed(text[at : at + size]), at + size
        assert reason == DegenerationDetector().feed(text[:at]) == DegenerationDetector().feed(text)


def test_memory_is_bounded():
    detector = DegenerationDetector()
    assert detector.feed(random.Random(1).randbytes(100_000).hex(" ", 3)) is None
    assert len(pickle.dumps(detector)) < 20_000
