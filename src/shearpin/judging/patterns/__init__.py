"""This package matches the user's path patterns, regular expressions and ast-grep rules."""
