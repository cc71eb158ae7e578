"""Operators on 8-bit tensors."""
