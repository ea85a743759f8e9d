"""This package puts a run's change into the user's files. Either every file is changed, or none is."""
