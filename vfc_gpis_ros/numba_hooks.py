"""Where we reach into numba: a cache that sees imports, and a quicker way to compile."""

import gc
import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.runtime import rtsys

_OBJECTS_PER_COLLECTION = 500_000
_PACKAGE = Path(__file__).parent
_IMPORT = re.compile(r"^from vfc_gpis_ros([\w.]*) import (.*)", re.MULTILINE)


class KernelCompiler(Compiler):
    def compile_extra(self, func: Any) -> Any:
        """At its usual pace, Python's garbage collector would take a quarter of the time."""
        usual = gc.get_threshold()
        gc.set_threshold(_OBJECTS_PER_COLLECTION)
        try:
            return super().compile_extra(func)
        finally:
            gc.set_threshold(*usual)


class PartCompiler(Compiler):
    """For a function that only kernels call. Each kernel optimises and emits its own copy, so
    doing that here too, at every level of the call tree, would be wasted."""

    def compile_extra(self, func: Any) -> Any:
        self.state.library = _OnlyLinked(self.state.targetctx.codegen(), func.__qualname__)
        return super().compile_extra(func)


class _OnlyLinked(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    @property
    def codegen(self) -> Any:
        """With no machine code, there is no place to keep an environment of Python objects."""
        return SimpleNamespace(set_env=lambda name, environment: None)


class KernelCache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # numba watches only the function's own file, and would keep stale code from the others.
        # It also unpickles a stale index, whose types may be gone, so each version has its own.
        stamp = _fingerprint(Path(function.__code__.co_filename))
        name = f"{self._impl.filename_base}.{stamp[:12]}"
        self._cache_file = IndexDataCacheFile(self._cache_path, name, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """numba's own first imports all that compiling needs, which slows every start."""
        rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)


@cache
def _fingerprint(path: Path) -> str:
    """A hash of a source file, the package's files that it imports, and the compiler's settings."""
    source = path.read_text(encoding="utf-8")
    files = []
    for dotted, names in _IMPORT.findall(source):
        place = _PACKAGE.joinpath(*dotted.split("."))
        modules = (
            [place / name for name in re.findall(r"\w+", names)] if place.is_dir() else [place]
        )
        files += [module.with_suffix(".py") for module in modules]
    imported = [_fingerprint(file) for file in files if file.exists()]
    checks = str(numba.config.BOUNDSCHECK)  # type: ignore[attr-defined]
    return hashlib.sha256("".join([source, *imported, checks]).encode()).hexdigest()
