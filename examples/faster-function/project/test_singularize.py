import unittest

from inflection import singularize


class Singularize(unittest.TestCase):
    def test_a_regular_noun_loses_its_s(self):
        self.assertEqual(singularize("posts"), "post")

    def test_an_uncountable_noun_stays(self):
        self.assertEqual(singularize("sheep"), "sheep")
