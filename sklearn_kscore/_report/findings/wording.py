"""The phrases that several sorts of finding share. The second sample comes first."""

from collections.abc import Sequence
from typing import NamedTuple

from ..._format import format_count, format_shares, format_value, time_unit
from ..._input.reading.tables import Schema
from .conversion import Conversion


class Wording(NamedTuple):
    """The samples' `names`, and a word such as "adjusted" if rows count unequally."""

    names: Sequence[str]
    weighing: str = ""

    def measure(self, name: str) -> str:
        """Say ``median`` or ``adjusted median``."""
        return f"{self.weighing} {name}".lstrip()

    def shares(self, shares: Sequence[float]) -> str:
        """Say ``8.1% of b, none of a``."""
        text = format_shares(shares, self.names)
        return f"{self.measure('shares')} {text}" if self.weighing else text


def conversion_claim(j: int, to: Conversion, schema: Schema, wording: Wording) -> str:
    """Say ``income is about 1,000 times smaller in b, as if rescaled``."""
    name, where, size = schema.name(j), f"in {wording.names[1]}", abs(to.factor)
    if j in schema.dates:
        unit, unit_name = time_unit(abs(to.offset))
        amount = format_count(float(f"{abs(to.offset) / unit:.3g}"), unit_name)
        words = "earlier", "later"
    else:
        amount, words = schema.show(j, abs(to.offset)), ("lower", "higher")
    if to.factor == 1:
        return f"{name} is about {amount} {words[to.offset > 0]} {where}, as if offset"
    if to.offset:
        factor = format_value(float(f"{size:.3g}"), "number", "")
        formula = f"{factor} times as large {'plus' if to.offset > 0 else 'minus'}"
        return f"{name} is about {formula} {amount} {where}, as if rescaled and offset"
    if size == 1:
        return f"{name} has the opposite sign {where}, as if multiplied by -1"
    times = float(f"{max(size, 1 / size):.6g}")
    change = f"about {times:,.15g} times {'larger' if size > 1 else 'smaller'}"
    sign = " and has the opposite sign" if to.factor < 0 else ""
    return f"{name} is {change}{sign} {where}, as if rescaled"
