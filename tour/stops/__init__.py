"""One module a program. Each has `visit(tour)`, and a line in `__main__.STOPS`."""
