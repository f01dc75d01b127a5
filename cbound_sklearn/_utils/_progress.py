"""What a user sees of a fit as it runs, and text that any console can print."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

# --- Report the stages of a fit: to the terminal, and to scikit-learn's callbacks where they exist.

try:
    from sklearn.callback import CallbackSupportMixin, with_callbacks
except ImportError:  # scikit-learn before 1.9

    class CallbackSupportMixin:  # type: ignore[no-redef]
        pass

    def with_callbacks(method: Any) -> Any:
        return method


__all__ = ["CallbackSupportMixin", "Progress", "report_progress", "with_callbacks"]

_STAGES = {
    "voters": "fitting the voters",
    "votes": "collecting their votes",
    "weights": "solving for the weights",
    "certificate": "computing the certificate",
}


class Progress:
    """Call it with the name of each stage as that stage begins."""

    def __init__(self, estimator: Any, context: Any) -> None:
        self._estimator = estimator
        self._context = context
        self._task = None
        self._start = time.perf_counter()

    def __call__(self, stage: str) -> None:
        self.end_stage()
        self.say(_STAGES[stage])
        if self._context is not None:
            self._task = self._context.subcontext(task_name=stage).call_on_fit_task_begin(
                estimator=self._estimator
            )

    def end_stage(self) -> None:
        if self._task is not None:
            self._task.call_on_fit_task_end(estimator=self._estimator)
            self._task = None

    def say(self, text: str) -> None:
        if self._estimator.verbose:
            print(
                f"[CBoundMajorityVote] {time.perf_counter() - self._start:7.2f} s  {text}",
                flush=True,
            )


@contextmanager
def report_progress(estimator: Any, X: Any, y: Any) -> Iterator[Progress]:
    context = None
    if hasattr(estimator, "set_callbacks"):
        # The underscore marks it as meant for authors of estimators; it is documented API.
        context = estimator._init_callback_context(max_subtasks=len(_STAGES))
        context.call_on_fit_task_begin(estimator=estimator, X=X, y=y)
    progress = Progress(estimator, context)
    yield progress
    progress.end_stage()
    progress.say("done")
    if context is not None:
        context.call_on_fit_task_end(estimator=estimator, X=X, y=y, reconstruction_attributes={})


# --- Text that a console can print, also one that knows only a code page of Windows.

PLAIN_SIGNS = str.maketrans({"≤": "<=", "≥": ">=", "≠": "!=", "→": "->"})


def printable(text: str) -> str:
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    if not "→".encode(encoding, "ignore"):
        text = text.translate(PLAIN_SIGNS)
    return text.encode(encoding, "backslashreplace").decode(encoding)
