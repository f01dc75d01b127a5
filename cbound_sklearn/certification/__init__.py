"""The rules that keep a guarantee true: who sees which rows, and how δ is spent. Internal."""
