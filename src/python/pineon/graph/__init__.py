"""One small IR, the passes over it, and the planner that turns it into native steps."""
