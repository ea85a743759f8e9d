"""The proxy: a process of its own, and the only part of the guard that touches the network."""
