"""The machine: processes, git, checkouts, the journal and the state folder."""
