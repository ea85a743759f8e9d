"""This package holds the pure rules of the exam: hidden tests that a second agent writes from the goal."""
