"""Says why this Python cannot run Shearpin. Written so that any Python can run it."""

import sys

if tuple(sys.version_info)[:2] < (3, 11):
    found = ".".join(map(str, sys.version_info[:2]))
    sys.exit("Shearpin needs Python 3.11 or later, and this is " + found + ". Try: make PYTHON=python3.11")
try:
    __import__("venv")
    __import__("ensurepip")
except ImportError:
    sys.exit("This Python cannot make a virtual environment. On Debian or Ubuntu: apt install python3-venv")
