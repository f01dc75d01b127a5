"""Ways to weigh voters: rows or their moments go in, a result record comes out. Internal."""
