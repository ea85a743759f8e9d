"""This package works out how batches stand, from the history that Temporal keeps."""
