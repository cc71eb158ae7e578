"""Convolutions, products, pools, norms and resampling."""
