"""A run from start to review: the driver, the prompt and the hand-over."""
