import os

# The problems here are small, and test processes that each start a pool of threads only collide.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
