"""Scores the detector of degenerate text: `python benchmarks/runaway/score.py [TEXTS.jsonl]`."""

import json
import sys
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

from shearpin.guard.detect.degeneration import DegenerationDetector

DELTA = 4


def cut_at(text):
    """How many characters had been streamed when the detector spoke, or None."""
    detector = DegenerationDetector()
    for start in range(0, len(text), DELTA):
        if detector.feed(text[start : start + DELTA]):
            return start + DELTA
    return None


def row(name, texts):
    cut = [text for text in texts if text["cut"]]
    delays = [text["cut"] - text["onset"] for text in cut if text["label"] == "runaway"]
    delay = f"{median(delays):,.0f}" if delays else ""
    print(f"{name:<28}{len(cut):>4} of {len(texts):<4}{len(cut) / len(texts):>6.1%}{delay:>14}")


def main(path):
    texts = sorted(map(json.loads, path.read_bytes().splitlines()), key=lambda text: text["id"])
    started = time.process_time()
    texts = [text | {"cut": cut_at(text["text"])} for text in texts]
    seconds = time.process_time() - started
    print(f"{'':<30}{'cut':<16}{'median delay':>14}")
    for label in ("runaway", "healthy"):
        kinds = defaultdict(list)
        for text in texts:
            if text["label"] == label:
                kinds[text["kind"]].append(text)
        for name, part in (
            ("", slice(None)),
            (", design half", slice(0, None, 2)),
            (", other half", slice(1, None, 2)),
        ):
            if chosen := [text for kind in kinds.values() for text in kind[part]]:
                row(label + name, chosen)
        for name, kind in kinds.items():
            row(f"  {name}", kind)
    deltas = sum(text["cut"] or len(text["text"]) for text in texts) / DELTA
    print(f"{seconds / deltas * 1e6:.1f} microseconds for a delta of {DELTA} characters")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).with_name("texts.jsonl"))
