"""Pictures of plain numbers, for results and displays alike."""
