"""Functions of elements, and along axes."""
