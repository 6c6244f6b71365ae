"""What notices ranks that are out of step or stuck: the guard, the checks and the timeout."""
