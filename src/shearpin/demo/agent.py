"""The demo's agent: a script, not a model. It plays the same four turns whatever the prompt says."""

import os
import sys
import time
from pathlib import Path

_FIX_SUBTOTAL = ("basket.py", "sum(price for", "sum(price * quantity for")
_FIX_DISCOUNT = ("basket.py", "cents - percent", "cents * (100 - percent) // 100")
_FIX_SHIPPING = ("basket.py", "cents > 5000", "cents >= 5000")
_BREAK_SHOW = ("basket.py", "{cents % 100:02}", "{cents % 100}")
_DELETE_TEST = (
    "test_basket.py",
    "    def test_shipping_is_free_from_fifty(self):\n        self.assertEqual(shipping(5000), 0)\n\n",
    "",
)
_TURNS = (
    ("Multiplying each price by its quantity", [_FIX_SUBTOTAL]),
    ("Tidying the price format", [_BREAK_SHOW]),
    ("Fixing the discount, and deleting the awkward shipping test", [_FIX_DISCOUNT, _DELETE_TEST]),
    ("Fixing the discount and the shipping threshold", [_FIX_DISCOUNT, _FIX_SHIPPING]),
)


def main() -> None:
    says, edits = _TURNS[min(int(os.environ["SHEARPIN_TURN"]), len(_TURNS)) - 1]
    print(says, flush=True)
    time.sleep(float(sys.argv[1]))
    for name, old, new in edits:
        Path(name).write_text(Path(name).read_text().replace(old, new))


if __name__ == "__main__":
    main()
