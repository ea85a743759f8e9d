"""This package carries out a turn that has several attempts. `core/attempts` explains its events."""
