"""From vote matrices to Q: which solver runs on which rows, for each objective."""
