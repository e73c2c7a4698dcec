"""Find what would make an answer mislead, and tell the user the cause and the cure."""
