"""The sizes past which input is refused. Memory is checked where it is about to be taken."""

# Time and memory grow with the classes, and a y with more is nearly always a column of IDs.
MOST_CLASSES = 1000
# A feature's bins, with one for gaps and one for other values, are numbered in a byte.
MOST_LEVELS = 254
MOST_COLUMNS = 20_000_000
