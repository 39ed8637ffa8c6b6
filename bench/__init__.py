"""Benchmarks of keelson beside the programs that it replaces, on a real control plane."""
