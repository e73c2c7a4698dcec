"""Rows in time order: how far their dependence reaches, and the blocks that follow."""
