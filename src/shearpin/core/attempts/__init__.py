"""This package holds the pure rules for a turn with several attempts, which a spec asks for with `parallel`.

Such a turn has these events:

    AttemptsStarted      each attempt has its assignment: a share of the failures, or an approach
    AttemptSpent ...     the agents work at the same time, each in its own workspace
    AttemptEnded ...     each leaves a snapshot
    AttemptJudged ...    once all have ended, the judge takes one at a time
    AttemptsMerged ...   the improving attempts are merged, and each merged tree is judged
    AttemptsChosen       one attempt or one merge becomes the turn's work, and the other attempts are dropped
    TurnEnded, Judged    these repeat the chosen work's end and verdict, so the run goes on as with one agent

The failures are first sorted by their place, which is a file. A place makes one group, or several if it has very many
failures, and an attempt's share is some of the groups. A place is cut only between clusters, which are the failures
that are about the same code.

An attempt and a merge are both candidates for the turn's work. Each is held as a `Step`. `focus_on` puts one in the
place of its turn, and the rules for a turn then apply to it unchanged. `core/decisions/attempts.py` makes the decisions.
"""
