"""This package holds the pure rules of consent: a person's yes to a refused turn's changes to tests and checks.

A consent goes through these events:

    Judged          a turn is refused, and the event holds its `Proposal`
    Consented       a person allows exactly that content, which makes a new reference
    TurnRetried     the turn's work becomes a new turn, with no agent
    Judged          that turn is judged in full, against the new reference
    Settled         if it is kept, the new reference becomes the run's own

The reference is the snapshot whose tests and checks a turn may not weaken.
"""
