"""The limits on size that a user can meet. They are budgets of time or memory.

`docs/limits.md` says what happens beyond each, and a test checks that it gives them.
"""

# The default test
# ----------------
# Above this many rows, landmarks start to save time in the panel.
PANEL_EXACT_ROWS = 1200
# The same for one given kernel.
EXACT_ROWS = 5000
# With all of its features, the pilot takes about 30 bytes a cell.
PANEL_CELLS = 80_000_000
# The fewest and the most rows of the pilot, whose size otherwise follows its width.
PILOT_ROWS = (5000, 2**15)
# This is NumPy's limit for the multivariate hypergeometric.
SAMPLE_ROWS = 10**9
# These are all pairs of 64 columns.
CORRELATED_PAIRS = 2016
# The categories of a column that get an indicator.
ENCODED_CATEGORIES = 64
# The pairs of a stratum and a column's location or spread.
CHANGES_WITHIN_STRATA = 4096

# Slices
# ------
SLICED_COLUMNS = 256
SLICED_CATEGORIES = 2**16
# The distinct values of a column that are counted in a table that is not in memory.
COUNTED_VALUES = 2**15
# The single values of one column that get a slice.
SINGLE_NUMBERS = 100
SINGLE_CATEGORIES = 2000
# The segments, those of them that cut two numbers, and the columns that they use.
SEGMENTS = 2500
SEGMENTS_OF_NUMBERS = 200
SEGMENTED_COLUMNS = 48
# The words, and the characters, in all columns together.
WORDS = 2000
RELATION_TERMS = 400

# Designs
# -------
# Besides all text and dates, keys and subjects are sought in so many of the first and
# last columns.
KEY_COLUMNS = 200
# The columns in which interleaved series are sought. The tested features cover all.
INTERLEAVED_COLUMNS = 200
# The numeric covariates and the categories together.
COVARIATE_TERMS = 250
# The covariates among which products are formed.
PAIRED_COVARIATES = 64

# The learned kernel and the selector
# -----------------------------------
# So many landmarks become quicker than the exact solution at about so many rows.
LEARNED_EXACT_ROWS = 1000
LEARNED_LANDMARKS = 700
# The rows from which features and length scales are learned.
LEARNED_ROWS = 8000
# As many as scikit-learn's boosted trees tell apart.
LEARNED_CATEGORIES = 255
# The columns in which near copies are sought, and the most that one row may have.
NEAR_COPY_COLUMNS = 200
NEAR_COPIES = 100
# A category needs one row in this many for a bin of its own.
RANKED_CATEGORIES = 200
# The columns that the kernel chooses.
JOINT_COLUMNS = 500
# The columns whose pairs are screened.
JOINT_PAIRED_COLUMNS = 10_000
# The rows in which columns are tested given the others. The columns are as many as fit
# into so many cells, up to the last limit.
CONDITIONAL_ROWS = 100_000
CONDITIONAL_CELLS = 10_000_000
# The stand-ins of one discovery.
STAND_INS = 50

# Experiments
# -----------
# The rows and the cells of a simulated sample.
SIMULATED_ROWS = 100_000
SIMULATED_CELLS = 1_000_000
# Each target takes most of a test's time.
TARGETS = 50

# Closeness
# ---------
# Time and memory grow as the square of the columns, since all pairs are searched.
CLOSENESS_COLUMNS = 2000
# This is more than the columns, so each column keeps its most even condition.
CLOSENESS_CONDITIONS = 2400
# Of more columns, the trees take those that differ most.
TREE_COLUMNS = 100
# The generated rows that are looked up.
COPYING_ROWS = 10_000

# The monitor
# -----------
MONITOR_COLUMNS = 2000
MONITOR_CORRELATED_COLUMNS = 20
# The levels of a number within a category.
MONITOR_LEVELS_WITHIN = 1000
# The categories that appear after the fit, and whose shares are then watched.
MONITOR_NEW_CATEGORIES = 32
# The segments of `by`, and the shares of empty cells and categories within them.
MONITOR_SEGMENTS = 200
MONITOR_SHARES_WITHIN = 1000

# A model under shift
# -------------------
MATCHED_COLUMNS = 200
MATCHED_CORRELATED_COLUMNS = 24
# The rows of each sample that one fit learns from.
MATCHED_TRAINING_ROWS = 16_000
# The columns that are undone, and the rows that are predicted anew.
BLAMED_COLUMNS = 100
BLAMED_ROWS = 5000

# Estimators whose time grows with the square of the rows
# -------------------------------------------------------
LEVEL_SET_ROWS = 50_000
CLASSIFIER_ROWS = 20_000
