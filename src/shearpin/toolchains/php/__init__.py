"""This package describes PHP: the language rules and the tools."""
