"""What is tried in the cluster. Each step raises RunError when it finds a fault."""
