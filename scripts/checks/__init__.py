"""The checks of lint.py. Each takes a Project, and gives its findings as lines to print."""
