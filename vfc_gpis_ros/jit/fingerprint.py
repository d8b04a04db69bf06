"""A hash of all the source that a kernel may be compiled from."""

import ast
import hashlib
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]


@cache
def fingerprint(path: Path) -> str:
    """Of a source file, and of this package's files that it imports, directly or not."""
    found, waiting = {path}, [path]
    while waiting:
        new = _imports(waiting.pop()) - found
        found |= new
        waiting += new
    return hashlib.sha256(b"".join(map(_source, sorted(found)))).hexdigest()


@cache
def _source(path: Path) -> bytes:
    return path.read_bytes()


@cache
def _imports(path: Path) -> frozenset[Path]:
    """Those at the top level. A kernel cannot see what a function imports."""
    names = []
    for node in ast.parse(_source(path)).body:
        if isinstance(node, ast.Import):
            names += [each.name for each in node.names]
        elif isinstance(node, ast.ImportFrom):
            names += [f"{node.module}.{each.name}" for each in node.names]
    parts = [name.split(".") for name in names]
    return frozenset(_file_of(_PACKAGE.parent.joinpath(*p)) for p in parts if p[0] == _PACKAGE.name)


def _file_of(name: Path) -> Path:
    """The module of that name or, for a name within a module, that module."""
    files = name.with_suffix(".py"), name / "__init__.py"
    return next((file for file in files if file.is_file()), None) or _file_of(name.parent)
