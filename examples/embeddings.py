"""
The rows that differ
====================

One set of embeddings has a new topic. The rows' scores point at it.
"""

import numpy as np

from sklearn_kscore import two_sample_test

rng = np.random.default_rng(0)
topics = rng.normal(size=(11, 256))
old_topics = rng.integers(10, size=600)
new_topics = rng.integers(11, size=600)  # topic 10 is new
old, new = (topics[t] + rng.normal(size=(600, 256)) for t in (old_topics, new_topics))

result = two_sample_test(old, new, random_state=0)
print(result)

# The scores cover the first sample and then the second.
most_novel = np.argsort(-result.sample_scores[len(old) :])[:20]
print(f"{np.sum(new_topics[most_novel] == 10)} of the top 20 rows have the new topic.")
result.plot()
