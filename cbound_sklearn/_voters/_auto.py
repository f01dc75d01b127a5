"""`voters="auto"`: a list of those of our own families that suit the base rows."""

from typing import Any

from .._data._limits import MOST_BINS
from .._data._notes import gathering, notify
from .._data._tables import is_sparse
from .._utils import is_one_of
from ._kernels import KernelFamily, KernelVoters
from ._listed import ListFamily
from ._protocol import BaseRows, Family, FamilyFit, Traits
from ._stumps import StumpFamily, Stumps
from ._trees import ThoroughTreeFamily

# Past these, kernels take most of the time and have too few anchors to keep up with the trees.
_KERNEL_ROWS, _KERNEL_COLUMNS = 20_000, 2000


class AutoFamily(Family):
    traits = Traits(memorises=True, learns_from_sample=True)

    @classmethod
    def of(cls, voters: Any, **_: Any) -> Family | None:
        return cls() if is_one_of(voters, ["auto"]) else None

    def fit(self, rows: BaseRows) -> FamilyFit:
        families = {"trees": ThoroughTreeFamily(), "stumps": StumpFamily(Stumps())}
        n_rows, n_columns = rows.source.shape
        if n_rows <= _KERNEL_ROWS and n_columns <= _KERNEL_COLUMNS and not is_sparse(rows.X):
            families["kernels"] = KernelFamily(KernelVoters(gamma="tuned", n_anchors=700))
        with gathering() as notes:
            fit = ListFamily.of_our_own(families).fit(rows)
        # A column may have too many levels for the kernels, and still be of use to the trees.
        schema = fit.voters.schema
        assert schema is not None
        used = {
            schema.names[j] for j, it in schema.fields.items() if len(it.levels or ()) > MOST_BINS
        }
        notify(*(note for note in notes if note.column not in used))
        return fit
