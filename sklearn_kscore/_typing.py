"""Type aliases shared by the package."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
# A dense array or a SciPy sparse one. Their types share no useful interface.
Matrix: TypeAlias = Any
# Whatever a user may pass as rows: an array, a list, a frame, a sparse matrix.
TableLike: TypeAlias = Any
Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None
