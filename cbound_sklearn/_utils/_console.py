"""Text that a console can print, also one that knows only a code page of Windows."""

import sys

PLAIN_SIGNS = str.maketrans({"≤": "<=", "≥": ">=", "≠": "!=", "→": "->"})


def printable(text: str) -> str:
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    text = text if "→".encode(encoding, "ignore") else text.translate(PLAIN_SIGNS)
    return text.encode(encoding, "backslashreplace").decode(encoding)
