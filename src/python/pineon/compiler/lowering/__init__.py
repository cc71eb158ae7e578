"""From an optimised graph to the steps of a program."""
