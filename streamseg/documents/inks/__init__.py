"""The inks of a page, from arrays alone. `docs/inks.md` describes the method.

`flat` is always 8-bit planes, one or three, divided by the ground, and `strokes` a boolean mask.
`choose_windows` says where to `measure` marks, from which `learn` finds the inks. `separate` then
tells them apart in any tile, `names_of` names them, and `match` finds them in a model.
"""

from streamseg.documents.inks.ink import BLACK, Ink
from streamseg.documents.inks.learning import MOST_INKS, learn
from streamseg.documents.inks.links import ALIGNMENT
from streamseg.documents.inks.marks import MARK, measure
from streamseg.documents.inks.matching import absent, match
from streamseg.documents.inks.names import NAMES, names_of
from streamseg.documents.inks.sampling import choose_windows
from streamseg.documents.inks.separation import HALO, WORKING_BYTES, separate
from streamseg.documents.inks.stacks import stack

__all__ = [
    "ALIGNMENT",
    "BLACK",
    "HALO",
    "MARK",
    "MOST_INKS",
    "NAMES",
    "WORKING_BYTES",
    "Ink",
    "absent",
    "choose_windows",
    "learn",
    "match",
    "measure",
    "names_of",
    "separate",
    "stack",
]
