"""Ways to weigh voters: rows or their moments go in, coefficients come out."""
