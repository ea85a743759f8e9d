"""This package lets a trial run only the tests that it is about.

A focused trial can clear a change, but never refuses one: a trial of the whole suite must confirm what it finds.
"""
