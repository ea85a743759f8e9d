"""The things that must not be done, one mechanism a file. Each gives findings; an error reverts the turn."""
