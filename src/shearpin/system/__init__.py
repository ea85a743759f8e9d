"""This package deals with the machine: processes, git, workspaces, the journal and the state folder."""
