"""How much the samples differ, where, and the words for it."""
