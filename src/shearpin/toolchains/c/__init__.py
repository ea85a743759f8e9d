"""This package describes C and C++: the language rules and the tools."""
