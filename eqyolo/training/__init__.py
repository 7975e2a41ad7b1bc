"""Training: scenes, assignment, loss, optimiser and the loop. May import `data`, `models` and `evaluation`."""
