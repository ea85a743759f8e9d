"""Never imported here: these run in the project's interpreter, 3.8 or later, on its standard library."""
