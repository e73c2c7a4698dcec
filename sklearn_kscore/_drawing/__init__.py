"""Pictures of plain numbers. Results and displays both draw through these."""
