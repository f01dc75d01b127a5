"""The outputs of many voters on many rows, behind the few operations that solvers need."""
