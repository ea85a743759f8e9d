"""This package works out what a person's consent to a refused turn would cover, and how to show it.

`core/consent/__init__.py` describes the steps of a consent.
"""
