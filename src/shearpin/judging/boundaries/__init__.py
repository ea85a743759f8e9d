"""This package holds the boundaries, which are the rules that a turn must not break.

Each boundary yields findings, and a finding with the severity "error" reverts the turn. `rule_order.py`
runs them.
"""
