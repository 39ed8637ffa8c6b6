"""Runs Kyverno's own cluster tests against keelson."""
