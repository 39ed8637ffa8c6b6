"""Each has `run(soak)`: it starts keelson, drives it and checks where it ends."""
