"""The commands of `./dev`. They need only the standard library."""
