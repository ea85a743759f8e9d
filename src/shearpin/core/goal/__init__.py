"""This package says whether a run's goal is met, and what no check has proved of it."""
