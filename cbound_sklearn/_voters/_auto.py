"""`voters="auto"`: a list of those of our own families that suit the prior rows."""

from typing import Any

from .._data._frames import is_sparse
from .._data._limits import MOST_BINS
from .._data._notes import gathering, notify
from .._utils._checks import is_one_of
from ._family import Family, FamilyFit, PriorRows, Traits
from ._kernels import KernelFamily, KernelVoters
from ._lists import ListFamily
from ._stumps import StumpFamily, Stumps
from ._thorough_trees import ThoroughTreeFamily

# Past these, kernels take most of the time and have too few anchors to keep up with the trees.
_KERNEL_ROWS = 20_000
_KERNEL_COLUMNS = 2000
# The trees' held-out votes come from single models, before their leaves are refitted. So they
# understate the trees, and the prior makes up for that.
_PRIOR_WEIGHTS = {"trees": 8.0, "stumps": 1.0, "kernels": 1.0}


class AutoFamily(Family):
    traits = Traits(memorises=True, learns_from_sample=True)

    @classmethod
    def of(cls, voters: Any, **_: Any) -> Family | None:
        return cls() if is_one_of(voters, ["auto"]) else None

    def fit(self, rows: PriorRows) -> FamilyFit:
        families = {"trees": ThoroughTreeFamily(), "stumps": StumpFamily(Stumps())}
        n_rows, n_columns = rows.source.shape
        if n_rows <= _KERNEL_ROWS and n_columns <= _KERNEL_COLUMNS and not is_sparse(rows.X):
            families["kernels"] = KernelFamily(KernelVoters(gamma="tuned", n_anchors=700))
        with gathering() as notes:
            fit = ListFamily.of_our_own(families, _PRIOR_WEIGHTS).fit(rows)

        # A column may have too many categories for the kernels, and still be of use to the trees.
        schema = fit.voters.schema
        assert schema is not None
        used = {
            schema.names[j]
            for j, it in schema.fields.items()
            if len(it.categories or ()) > MOST_BINS
        }
        notify(*(note for note in notes if note.column not in used))
        return fit
