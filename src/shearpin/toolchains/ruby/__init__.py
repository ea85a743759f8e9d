"""This package describes Ruby: the language rules and the tools."""
