"""Benchmarks run on one thread, and so does all that they start.

The limit is set before NumPy loads, since an idle BLAS thread spins, and that counts as CPU time.
"""

import os

os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
