"""Present an answer: its findings, its text and its pictures."""
