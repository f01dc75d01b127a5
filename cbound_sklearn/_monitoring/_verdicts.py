"""The verdicts of a check or a monitor, and their words."""

# From the best to the worst.
CONSISTENT = "consistent"
SHIFTED = "shifted"
DEGRADED = "degraded"
CONTRADICTED = "contradicted"
VERDICTS = CONSISTENT, SHIFTED, DEGRADED, CONTRADICTED
_SHOWN = 5


def verdict_in_words(verdict: str, rows: str) -> str:
    return {
        CONTRADICTED: f"Do not rely on the certificate: the {rows} contradict it.",
        DEGRADED: (
            f"The model has degraded: it does worse on the {rows} than on its bound rows, although "
            "they refute no claim."
        ),
        SHIFTED: (
            f"The certificate may no longer apply: the {rows} differ from those that it was "
            "computed on."
        ),
        CONSISTENT: f"The {rows} are consistent with the certificate.",
    }[verdict]


def first_few(texts: list[str], what: str) -> list[str]:
    if len(texts) <= _SHOWN:
        return texts
    return [*texts[:_SHOWN], f"And {len(texts) - _SHOWN:,} more {what}."]
