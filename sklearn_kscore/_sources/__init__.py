"""Offer rows in chunks, from memory or from Dask, and assign them to units."""
