"""This package finds a check's harness: the scripts and settings that its command uses, as opposed to the
code that it checks.
"""
