"""The steps of a fit: the plan, votes from memory, a stream or Dask, weights, a certificate."""
