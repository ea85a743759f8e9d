"""This package has one module for each agent whose own command line and output Shearpin knows."""
