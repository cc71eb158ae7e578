"""The one IR that importers write, with its limits and its errors."""
