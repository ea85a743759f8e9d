"""This package holds the rules that `core/decide.py` applies, with one module for each subject."""
