"""The parts of generate_schema.py."""
