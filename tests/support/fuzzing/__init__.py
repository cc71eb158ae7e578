"""Damaged and hostile models. Run `python -m support.fuzzing --help` with `tests` on the path."""
