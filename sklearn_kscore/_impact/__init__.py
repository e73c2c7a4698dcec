"""A model under shift: its score on new rows, and the changes that are to blame."""
