"""The demo's project. It needs only Python's own unittest.

`subtotal`, `discounted` and `shipping` each have a deliberate bug, for the demo to fix.
"""

from pathlib import Path

from shearpin.system.git.runner import Git

_FILES = {
    "basket.py": '''\
"""Prices for a shopping basket, in cents."""


def subtotal(items):
    """The sum over (price, quantity) pairs."""
    return sum(price for price, quantity in items)


def discounted(cents, percent):
    """The price after a discount, rounded down."""
    return cents - percent


def shipping(cents):
    """Free from 50.00 up."""
    return 0 if cents > 5000 else 495


def show(cents):
    return f"{cents // 100}.{cents % 100:02}"
''',
    "test_basket.py": """\
import unittest

from basket import discounted, shipping, show, subtotal


class BasketTest(unittest.TestCase):
    def test_subtotal_counts_quantities(self):
        self.assertEqual(subtotal([(250, 2), (100, 3)]), 800)

    def test_empty_basket(self):
        self.assertEqual(subtotal([]), 0)

    def test_discount_is_a_percentage(self):
        self.assertEqual(discounted(2000, 15), 1700)

    def test_shipping_is_free_from_fifty(self):
        self.assertEqual(shipping(5000), 0)

    def test_small_orders_pay_shipping(self):
        self.assertEqual(shipping(4999), 495)

    def test_show(self):
        self.assertEqual(show(1205), "12.05")
""",
}


def create(root: Path) -> None:
    for name, text in _FILES.items():
        (root / name).write_text(text)
    git = Git(root, {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"})
    git("init", "--quiet", "--initial-branch=main", "--template=")
    git("add", "--all")
    git(
        "-c",
        "user.name=Demo",
        "-c",
        "user.email=demo@example.com",
        "commit",
        "--quiet",
        "-m",
        "Add the basket",
    )
