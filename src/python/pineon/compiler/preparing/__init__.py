"""What is done to a graph once, before any size is known."""
