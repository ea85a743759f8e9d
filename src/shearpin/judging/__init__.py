"""The judge: runs the checks on a snapshot, and says what is wrong with it."""
