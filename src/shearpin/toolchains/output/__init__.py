"""Shared code that turns a check's output into results. Each tool's own reader is in its language's folder."""
