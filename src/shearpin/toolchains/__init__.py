"""What Shearpin knows about each language and its tools, in one folder for each ecosystem."""
