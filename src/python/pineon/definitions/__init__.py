"""The definitions of the IR's operators, one module for each family. Every module here is found and imported."""
