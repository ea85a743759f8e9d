"""This package runs standing loops, which are specs with `[repeat]`.

A standing loop works in ticks. At each tick it runs the checks, and starts an ordinary run if they fail.
Begin reading at `scheduler.py`, which waits for each tick, and then `tick.py`, which does one.
"""
