"""Loan arithmetic, in whole cents."""
