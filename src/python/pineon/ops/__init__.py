"""Operators on NumPy arrays. Each checks its arguments, asks `pineon.shapes`, allocates, and makes one native call."""
