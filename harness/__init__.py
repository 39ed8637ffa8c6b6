"""What bench, soak and tour share: a real control plane, its client, and child processes."""
