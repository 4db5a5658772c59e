"""What the labels that labs write mean. Any other is placed by the user, or not at all."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Self

from cilia_core.errors import InputError
from cilia_core.vocabulary import Label

_DEGREE = "((highly|extremely|very) )?"
_KNOWN = {
    Label.NORMAL: "normal|healthy|(healthy )?control|(pcd )?negative|(no|not|non) pcd"
    f"|pcd (excluded|{_DEGREE}unlikely)",
    Label.ABNORMAL: "abnormal|dyskinetic|immotile|(pcd )?positive|(confirmed )?pcd"
    f"|pcd (confirmed|{_DEGREE}likely)",
    Label.UNCERTAIN: "uncertain|inconclusive|indeterminate|equivocal|insufficient|pending|unknown",
}
"""Each must match the whole label, so that "PCD?" and "not normal" match none."""


@dataclass(frozen=True)
class Meanings:
    """What the user has said that labels mean. It comes before what is known."""

    given: Mapping[str, Label] = field(default_factory=dict)

    @classmethod
    def parse(cls, statements: Iterable[str]) -> Self:
        """From texts such as "secondary dyskinesia=normal"."""
        given: dict[str, Label] = {}
        for statement in statements:
            written, _, meaning = map(_plain, statement.rpartition("="))
            if not written or meaning not in tuple(Label):
                raise InputError(
                    f"{statement!r} gives no meaning. Write TEXT=normal, TEXT=abnormal or "
                    "TEXT=uncertain."
                )
            if given.setdefault(written, Label(meaning)) != meaning:
                raise InputError(f"The label {written!r} is given two meanings. Keep one.")
        return cls(given)

    def place(self, written: str) -> Label | None:
        """None for a blank, and for a label whose meaning must be asked for."""
        text = _plain(written)
        known = (label for label, spelt in _KNOWN.items() if re.fullmatch(spelt, text))
        return self.given.get(text) or next(known, None)


def ask_for_meanings(unplaced: Iterable[str]) -> str:
    listed = ", ".join(map(repr, sorted(set(unplaced))))
    return (
        f"These labels could not be placed: {listed}. Say what each means with "
        '--label "TEXT=normal", "TEXT=abnormal" or "TEXT=uncertain".'
    )


def _plain(text: str) -> str:
    """A dash counts as a space only between words, since "PCD-" may mean negative."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return " ".join(re.sub(r"(?<=\w)[-_\u2010\u2013](?=\w)", " ", folded).split()).rstrip(".")
