"""This package carries out one run, from its start to a person's review. Begin reading at `driver.py`."""
