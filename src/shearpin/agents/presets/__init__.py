"""This package has one module for each agent that Shearpin can start by name."""
