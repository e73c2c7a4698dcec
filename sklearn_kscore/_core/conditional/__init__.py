"""The mathematics of testing each column of a table given all the others."""
