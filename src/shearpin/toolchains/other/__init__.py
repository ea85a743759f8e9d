"""This package describes the tools whose language has no folder of its own."""
