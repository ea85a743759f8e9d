"""Playing back what the real agents printed. `record_streams.py` says what the model did in each case."""

import json
from dataclasses import replace
from pathlib import Path

from shearpin.agents.choose import PRESETS
from shearpin.agents.protocol import Turn

STREAMS = Path(__file__).parent / "streams"


def load_recording(name, case, folder="/run"):
    text = (STREAMS / f"{name}-{case}.jsonl").read_text().replace("/run/", f"{folder}/")
    return [json.loads(line) for line in text.splitlines()]


def make_turn(folder, **env):
    return Turn("run", 1, folder / "workspace", folder / "exchange", {"HOME": str(folder / "home"), **env})


def make_reader(name, folder, answered_before=False, **env):
    return PRESETS[name].reader(replace(make_turn(folder, **env), answered_before=answered_before))


def encode_line(value):
    return (value if isinstance(value, str) else json.dumps(value)).encode(errors="replace") + b"\n"


def play(transcript, entries, folder):
    """Feed recorded entries to a transcript. An agent's logs are written before it prints what is in them."""
    for entry in entries:
        if "file" in entry:
            (folder / entry["file"]).parent.mkdir(parents=True, exist_ok=True)
            with open(folder / entry["file"], "ab") as log:
                log.write(encode_line(entry["line"]))
    for entry in entries:
        if "out" in entry or "err" in entry:
            transcript.feed(encode_line(entry.get("out", entry.get("err"))), stderr="err" in entry)
    transcript.usage()
    return transcript


def replay_unfinished(name, case, folder, *, without=(), **env):
    """Return a transcript of a recording without its exit, and without the lines that hold a word in
    `without`.
    """
    entries = load_recording(name, case, folder)
    kept = [entry for entry in entries if not any(words in json.dumps(entry) for words in without)]
    assert len(kept) < len(entries) or not without
    return play(make_reader(name, folder, **env), kept, folder)


def replay(name, case, folder, **options):
    transcript = replay_unfinished(name, case, folder, **options)
    transcript.finish(load_recording(name, case)[-1]["status"])
    return transcript
