"""The one way that inner loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile with numba, cached on disk.

    The result releases the GIL, so plain threads run it in parallel. numba's own parallel mode
    would load one more OpenMP runtime, and those clash on macOS.
    """
    return cast(Function, numba.njit(cache=True, nogil=True)(function))
