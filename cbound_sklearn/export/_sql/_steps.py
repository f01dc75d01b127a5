"""A query as a chain of steps, with names that its engine can take and tell apart."""

from collections.abc import Sequence
from typing import Any

from sqlglot import exp

from ._engines import Engine
from ._parts import POSTGRES, SOURCE, SQLITE, Node, cast, column, name, value

# PostgreSQL's limits, which are the lowest of the engines that can run any vote.
_MOST_SELECTED = 1664
_NAME_BYTES = 63


def as_compared(text: str, dialect: str) -> bytes:
    if dialect == POSTGRES:
        return text.encode()[:_NAME_BYTES]
    return text.encode().lower()


class Steps:
    """A chain of common table expressions. Each hands on the columns that the user keeps."""

    def __init__(self, table: list[str], kept: list[str], engine: Engine, *, is_long: bool) -> None:
        self.kept = kept
        self.engine = engine
        self.is_long = is_long
        self.dialect = engine.dialect
        parts = dict(zip(("this", "db", "catalog"), map(name, reversed(table)), strict=False))
        self._last = exp.Table(**parts, alias=exp.TableAlias(this=name(SOURCE)))
        self._handed_on = [column(each, SOURCE) for each in kept]

        # A step would hide a table of its own name.
        if table[-1].lower().startswith("step"):
            self._prefix = "stage"
        else:
            self._prefix = "step"
        self._steps: dict[str, Node] = {}
        self.kept_aliases = [f"kept_{index}" for index in range(len(kept))]

    def _select(self, aliases: list[str], columns: dict[str, Node], carried: Sequence[str]) -> Node:
        named = dict(zip(aliases, self._handed_on, strict=True)) | columns
        nodes = [exp.Alias(this=node, alias=name(alias)) for alias, node in named.items()]
        nodes += map(column, carried)
        if len(nodes) > _MOST_SELECTED:
            raise ValueError(
                f"The query would need {len(nodes):,} columns at once, and the limit is "
                f"{_MOST_SELECTED:,}. Lower max_voters, or use to_onnx."
            )
        return exp.Select(expressions=nodes or [value(1)]).from_(self._last, copy=False)

    def add(self, columns: dict[str, Node], carried: Sequence[str] = ()) -> None:
        aliases = self.kept_aliases
        select = self._select(aliases, columns, carried)
        if self.dialect == POSTGRES and self.is_long:
            # This is no limit, but at each step the planner expects a tenth of the rows. So it does
            # not compile the query to machine code, which takes minutes for many trees.
            select = select.limit(exp.select(cast(value(None), "BIGINT")).subquery(), copy=False)
        elif self.dialect in (SQLITE, POSTGRES):  # or they compute a column wherever it is used
            if self.dialect == SQLITE:
                select = select.limit(value(-1), copy=False)
            select = select.offset(0, copy=False)

        select = self.engine.computed_once(select)
        step = f"{self._prefix}_{len(self._steps) + 1}"
        self._steps[step] = select
        self._last = exp.Table(this=name(step))
        self._handed_on = list(map(column, aliases))

    def headings(self, prefix: str, labels: Sequence[Any]) -> list[str]:
        """Go by position where the engine would refuse a name, or take two of them for one."""
        headings = [f"{prefix}_{label}" for label in labels]
        is_distinct = len({as_compared(each, self.dialect) for each in headings}) == len(headings)
        are_taken = is_distinct and all(map(self.engine.takes_name, headings))
        return headings if are_taken else [f"{prefix}_{k}" for k in range(len(headings))]

    def finish(self, outputs: dict[str, Node]) -> Node:
        query = self._select(self.kept, outputs, ())
        for step, select in self._steps.items():
            query = query.with_(exp.TableAlias(this=name(step)), select, copy=False)
        return query
