"""`voters="auto"`: a list of those of our own families that suit the base rows."""

from typing import Any

from .._data._tables import is_sparse
from .._utils import is_one_of
from ._kernels import KernelVoters
from ._protocol import BaseRows, Family, FamilyFit, Traits
from ._stumps import Stumps
from ._trees import Trees

# Past these, kernels take most of the time and have too few anchors to keep up with the trees.
_KERNEL_ROWS, _KERNEL_COLUMNS = 50_000, 2000


class AutoFamily(Family):
    traits = Traits(memorises=True, learns_from_sample=True)

    def __init__(self, choose: Any) -> None:
        self.choose = choose

    @classmethod
    def of(cls, voters: Any, **options: Any) -> Family | None:
        return cls(options["choose"]) if is_one_of(voters, ["auto"]) else None

    def fit(self, rows: BaseRows) -> FamilyFit:
        (n_rows, n_columns), listed = rows.source.shape, [("trees", Trees()), ("stumps", Stumps())]
        is_small = n_rows <= _KERNEL_ROWS and n_columns <= _KERNEL_COLUMNS
        if is_small and not is_sparse(rows.X):
            listed.append(("kernels", KernelVoters(gamma="tuned", n_anchors=700)))
        family: Family = self.choose(listed)
        return family.fit(rows)
