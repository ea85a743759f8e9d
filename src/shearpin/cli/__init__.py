"""This package is the command line. Each command is in a module of the same name, imported only when needed."""
