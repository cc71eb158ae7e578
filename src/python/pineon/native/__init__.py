"""Typed constructors for the native operators, one module for each family. Shapes arrive already worked out."""
