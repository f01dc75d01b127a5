"""A vote as a linear model: vote matrices, and the solvers that weigh their columns."""
