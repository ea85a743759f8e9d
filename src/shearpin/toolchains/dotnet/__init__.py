"""This package describes C#: the language rules and the tools."""
