"""This package records a person's consent, and applies it to a run's turns. `core/consent` describes the steps."""
