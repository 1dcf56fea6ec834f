"""Compile from_c.c with the system's C compiler, and hand it pointers to the two fits."""

import ctypes
import subprocess
import tempfile
from pathlib import Path

from fastsmooth import kernels

with tempfile.TemporaryDirectory() as folder:
    library = Path(folder) / "from_c.so"
    source = Path(__file__).with_suffix(".c")
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", library, "-lm"], check=True)
    demonstrate = ctypes.CDLL(str(library)).demonstrate

demonstrate.argtypes, demonstrate.restype = [ctypes.c_void_p] * 2, ctypes.c_int64
status = demonstrate(kernels.spline_cfunc().address, kernels.loess_cfunc().address)
if status != kernels.OK:
    raise SystemExit(f"The fit failed with status {status}.")
