"""The same runs over many repositories. Temporal has the queue, and each repository's remote has its run."""
