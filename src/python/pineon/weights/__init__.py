"""Large constants that are moved about and named without being read."""
