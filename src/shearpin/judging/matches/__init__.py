"""Facts from outside the tree, which an agent cannot fit its code to by reading."""
