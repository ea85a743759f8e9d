"""The things that must not be done, one family a file. Each gives findings; an error reverts the turn."""
