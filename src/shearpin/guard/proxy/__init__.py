"""The proxy is a separate process. It is the only part of the guard that handles the bot's network traffic."""
