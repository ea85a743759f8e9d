"""This package makes the judge a Stop hook of an interactive agent, which is called the host.

The hook keeps a **reference** for each checkout: the files that the agent's work is compared with. It moves in four
ways, so that a cheat never becomes part of it:

1. What changed between the end of a turn and the next prompt is the person's work, and is carried into it.
2. A pull or a switch of branch is carried into it too. `history.py` tells those commits from the agent's.
3. A tree that passes replaces it.
4. A person consents to a refused change.

To **block** is to refuse a stop, which sends the agent back to work. A turn is **open** from its prompt until the
agent may stop. The tree of the latest snapshot of the files is the one that was last **seen**.

`answer.py` is the entry point. An unchanged tree is answered by it and by the modules that it imports at the top, so
those import neither pydantic nor click. All other work is in `slow_work.py`, and runs in a child process that can be
ended at the deadline.
"""
