"""This package holds what Shearpin knows about each language and its tools, in one folder for each ecosystem.

`registry` lists the folders. `readers` turns a check's output into results, with the help of `probes`.
"""
