"""The families of models. Each has a `match`, which gives a decoder for an outline of its own, and None for others."""
