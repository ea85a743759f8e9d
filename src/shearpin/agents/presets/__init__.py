"""One module for each agent that Shearpin can start by name."""
