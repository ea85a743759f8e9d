"""This package reads a spec from a TOML file and from flags, and holds the templates for new specs."""
