"""The harness: the scripts and settings that a check command reaches, not the code that it checks."""
