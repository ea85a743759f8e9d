"""This package holds the Python probe, which Shearpin copies for a check and never imports.

The files run in the project's own interpreter, which is Python 3.8 or later, and use only its standard
library.
"""
