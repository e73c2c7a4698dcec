"""What all results share: their text, their page, their figure and their plain data."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from math import isfinite
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, cast

import numpy as np
from numpy.typing import NDArray

from .._input.notes import Detail
from .drawing.axes import panels, set_heading, set_title, trim
from .page import as_page
from .sections import Section, as_notebook_table, as_text
from .settings import Settings
from .table.html import TableView

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, kw_only=True)
class Report:
    """A result. A subclass adds its fields and `_sections`, and the rest follows."""

    alpha: float = field(repr=False)
    notes: tuple[str, ...] = field(repr=False)
    _table: dict[str, Any] = field(default_factory=dict, repr=False)
    _settings: Settings | None = field(default=None, repr=False)
    # The notes that are not printed.
    _details: tuple[str, ...] = field(default=(), repr=False)

    # The public fields that `to_dict` gives only on request, and those that it omits.
    _long_fields: ClassVar[tuple[str, ...]] = ()
    _omitted_fields: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        details = (n for n in self.notes if isinstance(n, Detail) or n in self._details)
        object.__setattr__(self, "_details", tuple(details))

    def _sections(self) -> list[Section]:
        """Return what there is to say and to show, beginning with the verdict.

        A section with nothing under its heading is left out.
        """
        raise NotImplementedError

    def _columns_section(self, **options: Any) -> Section:
        """Return the table of columns. The `options` are those of `TableView`."""
        return Section("Columns", table=TableView(self._table, self.alpha, **options))

    def _with_notes(self) -> list[Section]:
        """Put the notes that bear on the verdict right below it."""
        sections = self._sections()
        said = {*self._details, *(section.text for section in sections)}
        notes = [Section("Note", note) for note in self.notes if note not in said]
        end = next(i for i, s in enumerate(sections) if s.text and s.is_headline)
        while end < len(sections) and sections[end].leads:
            end += 1
        return sections[:end] + notes + sections[end:]

    def __str__(self) -> str:
        return as_text(self._with_notes())

    def _repr_html_(self) -> str:
        return as_notebook_table(self._with_notes())

    @property
    def feature_table(self) -> dict[str, NDArray[Any]]:
        """Equally long arrays, with one entry per column. ``pd.DataFrame`` takes them.

        :doc:`/guide/reports` describes the keys.
        """
        return {key: values.copy() for key, values in self._table.items()}

    def to_dict(self, *, full: bool = False) -> dict[str, Any]:
        """Return the attributes as plain values that :func:`json.dumps` accepts.

        Dates are ISO text, and a number that is not finite is None. A pair of samples
        is written ``"0-1"``. A monitor's ``state`` is left out.

        Parameters
        ----------
        full : bool, default=False
            Add a test's two long attributes, ``null_distribution`` and
            ``sample_scores``, computing the scores if they are lazy.

        Returns
        -------
        dict
            The values, by the attributes' names.
        """
        left_out = self._omitted_fields + (() if full else self._long_fields)
        names = [f.name for f in fields(self) if not f.name.startswith("_")]
        return {
            name: _plain(getattr(self, name))
            for name in [*names, "feature_table"]
            if name not in left_out
        }

    def to_html(
        self, path: str | os.PathLike[str] | None = None, *, title: str | None = None
    ) -> str:
        """Return one page that needs no network, to send to a colleague.

        It has the verdict, each finding with its picture, the table of columns, the
        notes and the settings. Without matplotlib it has no pictures, and says so.

        Parameters
        ----------
        path : str or path-like, default=None
            A file to write the page to, in UTF-8. An existing file is replaced.
        title : str, default=None
            A title for the page, above the verdict.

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
        text = as_page(self._with_notes(), self._details, self._settings, title)
        if path is not None:
            Path(path).write_text(text, encoding="utf-8", newline="")
        return text

    def plot(self) -> "Figure":
        """Draw the chief pictures under the verdict.

        Two samples show their first findings, the columns and the rows' scores. Several
        show their effect sizes and the first finding. Without findings, the null
        distribution takes their place. Closeness shows the gap, and a model its scores,
        each with the first findings. A monitor shows its largest incidents, and which
        columns were unusual when. :doc:`/guide/plotting` says how to read them.

        Returns
        -------
        matplotlib.figure.Figure
            A new figure. It needs matplotlib.
        """
        sections = self._sections()
        items = [item for s in sections for item in s.items if item.title is not None]
        figure, axes = panels([item.is_wide for item in items])
        for ax, item in zip(axes, items, strict=True):
            if item.draw:
                item.draw(ax)
            if item.title:
                set_title(ax, item.title)
        for ax in figure.axes:
            trim(ax)
        set_heading(figure, as_text([s for s in sections if s.is_headline]))
        return cast("Figure", figure)


def _plain(value: Any) -> Any:
    """Convert findings, arrays and containers to what JSON can hold."""
    if isinstance(value, float):
        return value if isfinite(value) else None
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, Mapping):
        return {_plain_key(key): _plain(entry) for key, entry in value.items()}
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if hasattr(value, "dtype"):
        array = np.asarray(value)
        return _plain(
            (array.astype(str) if array.dtype.kind == "M" else array).tolist()
        )
    return str(value)


def _plain_key(key: str | tuple[int, ...]) -> str:
    return "-".join(map(str, key)) if isinstance(key, tuple) else key
