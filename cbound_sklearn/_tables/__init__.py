"""A vote of stumps or trees as tables over binned features, which all its readers share."""
