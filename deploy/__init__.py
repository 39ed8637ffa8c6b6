"""What makes the files that users install."""
