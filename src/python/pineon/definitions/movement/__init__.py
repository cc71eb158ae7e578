"""Operators that only move or pick elements."""
