"""Classifiers that tell two samples apart, each scored on rows that it has not seen."""
