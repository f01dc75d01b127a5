"""The guarantee, with everything needed to read it and to check it."""

import json
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

from .._utils._checks import check_delta
from .._utils._persistence import FORMAT_VERSION, check_format
from ..bounds import binomial
from ._evidence import Evidence, evaluate, needed_keys
from ._wording import confidence, percent


@dataclass(frozen=True, kw_only=True)
class Certificate:
    """With probability at least 1 - `delta`, a model's error rate is at most `bound`.

    The probability is over the draw of the rows. Print a certificate to read it in sentences.
    Get one from `CBoundMajorityVote.certificate_` or `certify`.

    Attributes
    ----------
    bound : float
        The bound on the chance of a wrong prediction for a new row. 1 says nothing.
    delta : float
        The chance that anything stated here is false.
    method : str
        The bound that gave the number: the least of `methods`.
    n_samples : int
        The number of rows, or groups, on which it was computed.
    assumptions : tuple of str
        What must be true for it to hold.
    notes : tuple of str
        Why it is loose, if it is, and what to try.
    methods : tuple of str
        The bounds among which `delta` was divided.
    n_candidates : int
        The number of models among which this one was chosen; `delta` is divided by it.
    n_calls : int or None
        After `partial_fit`, the number t of calls so far; `delta` is divided by t(t + 1).
    inputs : dict
        The counts and means from which `recompute` derives the bound.
    """

    bound: float
    delta: float
    method: str
    n_samples: int
    assumptions: tuple[str, ...] = field(repr=False)
    notes: tuple[str, ...] = field(repr=False)
    methods: tuple[str, ...] = field(repr=False)
    n_candidates: int = field(repr=False)
    n_calls: int | None = field(repr=False)
    inputs: dict[str, Any] = field(repr=False, hash=False)

    def _share(self, delta: float) -> float:
        """Return what each of the events behind the certificate may spend."""
        n_events = len(self.methods) + 2 * len(self.inputs.get("classes", ()))
        return spendable(delta, self.n_calls) / self.n_candidates / n_events

    def _values(self, delta: float) -> dict[str, float]:
        return {name: evaluate(name, self.inputs, self._share(delta)) for name in self.methods}

    def recompute(self, delta: float | None = None) -> float:
        """Derive the bound again from `inputs`.

        Parameters
        ----------
        delta : float, default=None
            Another failure probability. It must be chosen without looking at the result.

        Returns
        -------
        float
            The bound, which is `bound` at the certificate's own `delta`.
        """
        delta = self.delta if delta is None else delta
        check_delta(delta)
        return min(self._values(delta).values())

    @property
    def recall(self) -> dict[Any, float]:
        """A lower bound on each class's recall, after ``certify(..., per_class=True)``."""
        return self._class_bounds("n_actual")

    @property
    def precision(self) -> dict[Any, float]:
        """A lower bound on each class's precision, after ``certify(..., per_class=True)``."""
        return self._class_bounds("n_predicted")

    def _class_bounds(self, total: str) -> dict[Any, float]:
        share = self._share(self.delta)
        return {
            counts["label"]: 1
            - binomial(counts[total] - counts["n_right"], counts[total], delta=share)
            for counts in self.inputs.get("classes", ())
        }

    def to_dict(self) -> dict[str, Any]:
        """Return the certificate as plain values, ready for `json.dump`.

        Returns
        -------
        dict
            Every field, and a ``format_version``.
        """
        plain = {each.name: getattr(self, each.name) for each in fields(self)}
        return dict(json.loads(json.dumps({"format_version": FORMAT_VERSION, **plain})))

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        """Rebuild a certificate. If its source is not trusted, compare with `recompute`.

        Parameters
        ----------
        saved : dict
            What `to_dict` returned, in this or an earlier release.

        Returns
        -------
        Certificate
            A certificate equal to the saved one.
        """
        check_format(saved.get("format_version"), "certificate")
        names = [each.name for each in fields(cls)]
        if missing := [name for name in names if name not in saved]:
            raise ValueError(f"The saved certificate lacks the fields {missing}.")
        values = json.loads(json.dumps({name: saved[name] for name in names}))
        values |= {name: tuple(values[name]) for name in ("assumptions", "notes", "methods")}
        return cls(**values)

    def __getstate__(self) -> dict[str, Any]:
        return self.to_dict()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(self.from_dict(state)))

    def __str__(self) -> str:
        lines = [headline(self), basis(self)]
        precision = self.precision
        lines += [
            f"- Class {label!r}: recall at least {percent(recall, up=False)}, precision at least "
            f"{percent(precision[label], up=False)}."
            for label, recall in self.recall.items()
        ]
        lines += ["It assumes that:", *(f"- {text}" for text in self.assumptions), *self.notes]
        return "\n".join(
            textwrap.fill(line, 88, subsequent_indent="  " * line.startswith("- "))
            for line in lines
        )

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


def spendable(delta: float, n_calls: int | None) -> float:
    """Return the part of δ that belongs to call t of a stream. Over all calls they sum to δ."""
    return delta if n_calls is None else delta / (n_calls * (n_calls + 1))


def issue(
    evidence: Evidence,
    methods: Sequence[str],
    delta: float,
    assumptions: Sequence[str],
    *,
    n_candidates: int = 1,
    n_calls: int | None = None,
) -> Certificate:
    """Return the certificate for the least of these bounds, with δ divided among them."""
    keys = {"n_samples", "grouped", "error", "classes"}.union(*map(needed_keys, methods))
    draft = Certificate(
        bound=1.0,
        delta=float(delta),
        method=methods[0],
        n_samples=evidence["n_samples"],
        assumptions=tuple(assumptions),
        notes=(),
        methods=tuple(methods),
        n_candidates=int(n_candidates),
        n_calls=n_calls,
        inputs=json.loads(json.dumps({k: v for k, v in evidence.items() if k in keys})),
    )
    method, bound = min(draft._values(delta).items(), key=lambda item: item[1])
    return replace(draft, bound=bound, method=method)


def headline(certificate: Certificate) -> str:
    if certificate.bound >= 1:
        return "There is no useful guarantee: the bound on this model's error is 100%."
    level, bound = confidence(certificate.delta), percent(certificate.bound)
    return f"With {level}, this model's error is at most {bound}."


def basis(certificate: Certificate) -> str:
    """Say how the bound was computed and what it has paid for."""
    inputs = certificate.inputs
    unit = "groups" if inputs["grouped"] else "rows"
    if not certificate.n_samples:
        return f"No {unit} were available to compute it on."
    text = f"Method: {certificate.method}, on {certificate.n_samples:,} {unit}"
    if (n_pairs := inputs.get("statistics", {}).get("n_pair_samples")) is not None:
        text += f" out of each voter's bag and {n_pairs:,} out of each pair's"
    elif "error" in inputs:
        text += f", where the error was {inputs['error']:.2%}"
    text += "."
    if certificate.n_candidates > 1:
        text += f" It allows for a choice among {certificate.n_candidates:,} candidates."
    if certificate.n_calls is not None:
        text += f" It holds for all {certificate.n_calls:,} calls of partial_fit together."
    if "classes" in inputs:
        text += " These hold together with it:"
    return text
