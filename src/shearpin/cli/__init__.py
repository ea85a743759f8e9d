"""The command line. Each command has a module of its name, which is imported only when it is called."""
