"""One module a program. Each has `run(bench)`, and a line in `__main__.PROGRAMS`."""
