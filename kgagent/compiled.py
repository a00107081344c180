"""The one way that inner loops are compiled."""

from collections.abc import Callable
from functools import cached_property, update_wrapper
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile with numba on first use, and cache that on disk.

    The result releases the GIL, so plain threads run it in parallel. numba's own parallel mode
    would load one more OpenMP runtime, and those clash on macOS.
    """
    return cast(Function, _Loop(function))


def vectorised(function: Function) -> Function:
    """Compile, and let sums be reordered, which vector instructions need."""
    return cast(Function, _Loop(function, error_model="numpy", fastmath={"reassoc", "contract"}))


class _Loop:
    """Waits to import numba, which takes longer than most commands do."""

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        update_wrapper(self, function)
        self._function, self._options = function, options

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._dispatcher(*arguments, **keywords)

    @property
    def _numba_type_(self) -> Any:
        """Lets one compiled loop call another."""
        return self._dispatcher._numba_type_

    @cached_property
    def _dispatcher(self) -> Any:
        import numba
        from numba.core.runtime import rtsys

        dispatcher = numba.njit(cache=True, nogil=True, **self._options)(self._function)
        # Before it looks in its cache, numba imports its whole compiler and SciPy, for a third of a
        # second. Stored code needs only the runtime, and a compilation imports the rest by itself.
        if load := getattr(getattr(dispatcher, "_cache", None), "_load_overload", None):

            def load_overload(signature: Any, context: Any) -> Any:
                rtsys.initialize(context)
                return load(signature, context)

            dispatcher._cache.load_overload = load_overload
        return dispatcher
