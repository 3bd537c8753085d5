"""The driver under every evaluation: streams, batches, devices, moments and checkpoints."""
