"""Windows, networks, one training loop, and what a trained network attends to."""
