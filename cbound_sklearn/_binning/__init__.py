"""From columns to bins: thresholds, special values, groups of categories and derived columns."""
