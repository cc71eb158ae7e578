"""Forms of a graph for a stream of calls: with caches that grow in place, or with an input that slides."""
