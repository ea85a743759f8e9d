"""This package holds the pure rules for a turn with several attempts, which a spec asks for with `parallel`.

Such a turn has these events:

    AttemptsStarted      each attempt has its assignment: a share of the failures, or an approach
    AttemptSpent ...     the agents work at the same time, each in its own workspace
    AttemptEnded ...     each leaves a snapshot
    AttemptJudged ...    once all have ended, the judge takes one at a time
    AttemptsMerged ...   the improving attempts are merged, and each merged tree is judged
    AttemptsChosen       one attempt or one merge becomes the turn's work, and the other attempts are dropped
    TurnEnded, Judged    these repeat the chosen work's end and verdict, so the run goes on as with one agent

The failures are first sorted by their place, which is a file. The failures in one file form one group, or
several groups if there are very many. An attempt's share consists of whole groups. Failures that are about
the same code form a cluster, and are normally kept in the same group.

An attempt and a merge are both candidates for the turn's work. Each is stored as a `Step`. `focus_on` returns
a state in which one candidate stands in for the whole turn, so that the rules for a turn apply to it
unchanged. `core/decisions/attempts.py` makes the decisions.
"""
