"""This package describes Java and Kotlin: the language rules and the tools."""
