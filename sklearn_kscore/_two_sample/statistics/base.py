"""What the engine needs from each way of testing."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._core.labelings import Design
from ..._core.sums import Labelings
from ..._typing import Floats, Ints
from ..data.layout import Layout
from ..explain.effect import Effect
from .columns import ColumnTest


class Method(ABC):
    """Named statistics on the labelings of a design. Larger is stronger evidence.

    Attributes
    ----------
    layout : all rows that take part, for the analysis of the columns.
    design : what is permuted. It need not be the layout's.
    columns : the columns' test, if it comes with the statistics.
    width : the cells per labeling in the largest temporary array.
    refit : set if each labeling needs a fit of its own. It stands in for
        `statistics`, and is what joblib sends to its workers.
    """

    layout: Layout
    design: Design
    names: list[str]
    weights: Floats
    columns: ColumnTest | None = None
    dtype: type = np.float64
    width: int = 1
    refit: Callable[[Labelings], Floats] | None = None

    @property
    def training_rows(self) -> Ints | None:
        """The rows that `model` was fitted on, if it has not seen them all."""
        return None

    @abstractmethod
    def statistics(self, batch: Labelings) -> Floats:
        """Return the values, with shape (members, labelings)."""

    def slack(self, values: Floats) -> Floats:
        """Return how far below each value another still counts as a tie."""
        return np.asarray(1e-9 * np.abs(values).max(axis=1, keepdims=True))

    @abstractmethod
    def explain(self, rng: np.random.Generator) -> tuple[Effect, Any]:
        """Return the effect size, and every row's score in input order."""

    @abstractmethod
    def model(self, evidence: Floats, classes: Any, rng: np.random.Generator) -> Any:
        """Return a fitted classifier, given each member's -log p."""
