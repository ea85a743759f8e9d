"""The guard limits a bot's model and chat traffic, and kills the bot if it runs away.

It is two processes. The proxy (`proxy/`) takes all the traffic, and applies the policies in `chat.py` and
`reply.py`. The watchdog (`watchdog.py`) starts the proxy and the bot, writes the log, and does the
killing. The watchdog takes no traffic, so a flood cannot keep it from acting.

The limits use the "steady clock", `time.monotonic()`, which does not jump when the system's time is set.
"""
