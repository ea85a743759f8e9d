"""This package holds the rules of a run, as pure functions over frozen records. Nothing here does I/O."""
