"""What notices ranks that are out of step or stuck: the checks and the timeout."""
