"""Recurrent layers and audio front ends."""
