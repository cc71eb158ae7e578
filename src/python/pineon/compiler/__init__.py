"""From a graph to programs: tracing, passes and lowering."""
