"""This package hands a run's work to a person, and records the person's decision."""
