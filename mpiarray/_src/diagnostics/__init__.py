"""What a program's calls did and cost: the record, the profile, and the user's source line."""
