"""From statements to the steps of a replay."""
