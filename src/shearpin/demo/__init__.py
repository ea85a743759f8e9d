"""The demos: a small project whose bugs a scripted agent fixes, and a chat bot's meltdown."""
