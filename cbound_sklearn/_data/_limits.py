"""The sizes past which input is refused. Memory is checked where it is about to be taken."""

# Time and memory grow with the classes, and a y with more is nearly always a column of IDs.
MOST_CLASSES = 1000

# A feature's bins, with one for missing values and one for other values, are numbered in a byte.
MOST_BINS = 254

# Of one column. Past the number of bins, they share those.
MOST_CATEGORIES = 100_000

MOST_COLUMNS = 20_000_000
