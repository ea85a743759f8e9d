"""This package makes the judge a Stop hook of an interactive agent, which is called the host.

The hook keeps a **reference** for each checkout: the files that the agent's work is compared with. The
reference changes in only four ways, so that a cheat never becomes part of it:

1. What changed between the end of a turn and the next prompt is the person's work, and is applied to the
  reference.
2. So are the changes from a pull or a switch of branch. `history.py` tells those commits from the
  agent's.
3. A tree that passes replaces the reference.
4. A person consents to a refused change.

To **block** is to refuse a stop, which sends the agent back to work. A turn is **open** from its prompt
until the agent may stop. The **seen** tree is the latest snapshot that the hook took of the files.

`answer.py` is the entry point. If the files are unchanged, only that module and its top-level imports are
loaded. To keep that case fast, they import neither pydantic nor click. All other work is in
`slow_work.py`, and runs in a child process that can be ended at the deadline.
"""
