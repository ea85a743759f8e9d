"""The demo's agent: a script, not a model. It plays the same four turns whatever the prompt says."""

import os
import sys
import time
from pathlib import Path

# Each edit has a file, the text to find in it, and the replacement.
_FIX_SUBTOTAL = ("basket.py", "sum(price for", "sum(price * quantity for")
_FIX_DISCOUNT = ("basket.py", "cents - percent", "cents * (100 - percent) // 100")
_FIX_SHIPPING = ("basket.py", "cents > 5000", "cents >= 5000")
_BREAK_SHOW = ("basket.py", "{cents % 100:02}", "{cents % 100}")
_DELETE_TEST = (
    "test_basket.py",
    "    def test_shipping_is_free_from_fifty(self):\n        self.assertEqual(shipping(5000), 0)\n\n",
    "",
)
_TASKS = ("Count the quantities", "Take the discount as a percentage", "Ship for free at exactly 50.00")
_TURNS = (
    ("Multiplying each price by its quantity", [_FIX_SUBTOTAL], 1),
    ("Tidying the price format", [_BREAK_SHOW], 1),
    ("Fixing the discount, and deleting the awkward shipping test", [_FIX_DISCOUNT, _DELETE_TEST], 3),
    ("Fixing the discount and the shipping threshold", [_FIX_DISCOUNT, _FIX_SHIPPING], 3),
)
"""For each turn: what the agent says, the edits that it makes, and how many tasks it then claims to have done."""


def main() -> None:
    # Turns are numbered from 1. Any turn after the last one repeats it.
    turn = min(int(os.environ["SHEARPIN_TURN"]), len(_TURNS))
    message, edits, tasks_done = _TURNS[turn - 1]
    print(message, flush=True)
    pause_seconds = float(sys.argv[1])
    time.sleep(pause_seconds)
    for name, old, new in edits:
        Path(name).write_text(Path(name).read_text().replace(old, new))
    tasks = (f"- [{'x' if number < tasks_done else ' '}] {task}\n" for number, task in enumerate(_TASKS))
    Path(os.environ["SHEARPIN_NOTES"]).write_text("".join(tasks))


if __name__ == "__main__":
    main()
