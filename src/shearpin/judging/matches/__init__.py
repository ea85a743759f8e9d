"""This package implements `matches`, which compares a command's output with a reference file.

A reference is a fact from outside the code, so an agent cannot fit its code to it by reading the tests.
"""
