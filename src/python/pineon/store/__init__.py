"""A model's weights, each held once: in the file's bytes until it is packed, and from then on only as packed."""
