"""A workspace is a private copy of the project. The agent has one, and the judge has another."""
