"""This package holds the exam within a run: it calls the agent that writes these hidden tests, and brings the exam's
result to the loop.

`judging/exam` explains how the exam is kept from the builder, and `core/exam/state.py` lists its events.
"""
