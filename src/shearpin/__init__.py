"""Shearpin loops a coding agent toward a goal that a machine can check, and keeps the loop honest."""
