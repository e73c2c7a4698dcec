"""What all results and reports share: their text, their table and their page."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from numpy.typing import NDArray

from .._format import Lines, as_html, as_text
from .drawing.axes import set_heading, trim
from .page.document import Section, page
from .page.table import table_html
from .settings import Settings

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, kw_only=True)
class Report:
    """A subclass gives its `_summary`, and details as `_listing` and `_sections`."""

    alpha: float = field(repr=False)
    notes: tuple[str, ...] = field(repr=False)
    _table: dict[str, Any] = field(repr=False)
    _settings: Settings | None = field(default=None, repr=False)

    def _summary(self) -> Lines:
        """Return the verdict, and then the figures that belong beside it."""
        raise NotImplementedError

    def _headlines(self) -> Lines:
        """Return the lines that stand above a figure."""
        return self._summary()[:1]

    def _facts(self) -> Lines:
        """Return what a reader of the page needs who has not seen the call."""
        return []

    def _listing(self) -> Lines:
        """Return the details for `print`."""
        raise NotImplementedError

    def _sections(self) -> Sequence[Section]:
        """Return the details for the page."""
        raise NotImplementedError

    def _table_options(self) -> dict[str, Any]:
        """Return the keywords of `table_html`."""
        return {}

    def _lines(self) -> Lines:
        return self._summary() + self._listing() + [("Note", n) for n in self.notes]

    def __str__(self) -> str:
        return as_text(self._lines())

    def _repr_html_(self) -> str:
        return as_html(self._lines())

    @property
    def feature_table(self) -> dict[str, NDArray[Any]]:
        """Equally long arrays, with one entry per column. ``pd.DataFrame`` takes them.

        :doc:`/guide/reports` describes the keys.
        """
        return {key: values.copy() for key, values in self._table.items()}

    def _shared_dict(self) -> dict[str, Any]:
        """Return the part of `to_dict` that all share. What is not finite is None."""
        table = {
            key: [None if x in (inf, -inf) or x != x else x for x in values.tolist()]
            for key, values in self._table.items()
        }
        return {"alpha": self.alpha, "feature_table": table, "notes": list(self.notes)}

    def _public_dict(self) -> dict[str, Any]:
        """Return `to_dict` for a result of plain numbers, intervals and findings."""
        public = {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in vars(self).items()
            if name[0] != "_"
        }
        findings = [finding.to_dict() for finding in public["findings"]]
        return public | self._shared_dict() | {"findings": findings}

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """Return one page that needs no network, to send to a colleague.

        It has the verdict, each finding with its picture, the table of columns, the
        notes and the settings. Without matplotlib it has no pictures, and says so.

        Parameters
        ----------
        path : str or path-like, default=None
            A file to write the page to, in UTF-8. An existing file is replaced.

        Returns
        -------
        str
            The page.
        """
        if not (path is None or isinstance(path, str | os.PathLike)):
            raise TypeError(
                f"path must be a file's name or None; got {path!r:.80}. For an open "
                "file, use file.write(result.to_html())."
            )
        columns = table_html(self._table, self.alpha, **self._table_options())
        summary = self._summary() + self._facts()
        text = page(summary, self._sections(), columns, self.notes, self._settings)
        if path is not None:
            Path(path).write_text(text, encoding="utf-8", newline="")
        return text

    def _finish(self, figure: Any) -> "Figure":
        for ax in figure.axes:
            trim(ax)
        set_heading(figure, as_text(self._headlines()))
        return cast("Figure", figure)
