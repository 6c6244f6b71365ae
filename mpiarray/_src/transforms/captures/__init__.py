"""What a function reaches other than through its arguments, and what it does to that."""
