"""What scripts/gpu-check runs. It needs only the standard library."""
