"""The loops that Numba compiles: arrays in and arrays out, serial, and free of the GIL.

They check no index, so their callers must. Numba's own threads would abort after a fork or under
Dask's, so ours run these side by side.
"""
