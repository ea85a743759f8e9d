"""This package works out the status of batches from the history that Temporal keeps."""
