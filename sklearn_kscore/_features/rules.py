"""Rules: the named features that a finding can be about.

A rule is either a set of rows, which `slices` defines, or one of the smooth changes
below. Callers never ask which class it has: they read its attributes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from .._input.reading.tables import Schema
from .._storage import stored
from .._typing import Floats
from .cells import Cells

# Gives the normal scores of a column, by its position.
Scores = Callable[[int], Floats]


@dataclass(frozen=True, eq=False)
class Rule:
    """Something that is measured in some `columns`, which are given by position."""

    columns: tuple[int, ...]

    # Its name in `Finding.kind`.
    kind: ClassVar[str]
    # It is the rows with one value, or with none.
    is_point: ClassVar[bool] = False
    # It is the rows in an interval of one column.
    is_span: ClassVar[bool] = False
    # It says that a whole column moved or widened.
    is_shift: ClassVar[bool] = False
    # It says only that a column changed somehow.
    is_vague: ClassVar[bool] = False
    # It accounts for every value of its column, so nothing more need be said.
    covers_column: ClassVar[bool] = False
    # It is about how a column follows the others, however many it names.
    is_relation: ClassVar[bool] = False
    # It is the correlation of two columns, which their other pairs do not explain.
    is_correlation: ClassVar[bool] = False
    # The most findings about its column that it may be one of.
    most_per_column: ClassVar[int] = 2
    # Its mean over several windows is watched for slight changes that last.
    is_followed: ClassVar[bool] = False

    @property
    def parts(self) -> tuple["Rule", ...]:
        """The conditions that it consists of."""
        return (self,)

    @property
    def subject(self) -> int:
        """The column that it speaks of, or -1 if it is about whole rows."""
        return self.columns[0] if self.columns else -1

    @property
    def is_alone(self) -> bool:
        """Whether it is about one column by itself."""
        return len(set(self.columns)) == 1 and not self.is_relation

    @property
    def is_gradual(self) -> bool:
        """Whether a shift of its column would change it as a matter of course."""
        return False

    def quoted(self, j: int) -> list[float | str]:
        """Return the values of column `j` that it names."""
        return []

    def per_row(self, cells: Cells, scores: Scores) -> Floats | None:
        """Return the number whose mean it measures; None if it takes several."""
        return None

    def shown(self, cells: Cells) -> tuple[Cells, "Rule"]:
        """Return the table that its picture shows, and a rule on that table."""
        return cells, self

    def measure_name(self, schema: Schema) -> str:
        """Say what is measured, such as ``the spread of age``."""
        return f"the {self.kind} of {' and '.join(map(schema.name, self.columns))}"


@dataclass(frozen=True, eq=False)
class Moment(Rule):
    """The mean of a product of normal scores, whose standard deviation is `scale`."""

    scale: float = 1.0

    def per_row(self, cells: Cells, scores: Scores) -> Floats:
        return scores(self.columns[0]) * scores(self.columns[-1])

    def mean(self, cells: Cells, scores: Scores) -> float:
        """Return the mean in some rows, in units of `scale`."""
        return float(self.per_row(cells, scores).sum() / len(cells) / self.scale)


@stored("Location")
class LocationChange(Moment):
    """A column is higher or lower."""

    kind, is_shift, is_followed = "location", True, True

    def per_row(self, cells: Cells, scores: Scores) -> Floats:
        return scores(self.columns[0])

    def measure_name(self, schema: Schema) -> str:
        return f"the level of {schema.name(self.columns[0])}"


@stored("Spread")
class SpreadChange(Moment):
    """A column varies more or less."""

    kind, is_shift, is_followed = "spread", True, True


@stored("Correlation")
class Correlation(Moment):
    """Two columns go together more or less closely."""

    kind, is_correlation = "correlation", True


@stored("Shape")
class ShapeChange(Rule):
    """A column changed in another way than in its location and spread."""

    kind, is_vague = "shape", True


@stored("Levels")
class Levels(Rule):
    """The shares of many of a column's values changed."""

    kind, is_vague, covers_column = "levels", True, True


class Share(Rule):
    """Some value of a column changed its share. It is named before it is reported."""

    kind = "share"
