"""Tools that belong to no language with a folder of its own."""
