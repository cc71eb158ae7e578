"""The editor, the patterns, and the questions about nodes that the passes share."""
