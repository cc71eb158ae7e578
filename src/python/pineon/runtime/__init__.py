"""What running a compiled model needs in Python. None of it imports a reader, a definition or a pass."""
