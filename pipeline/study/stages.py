"""The study's `stages`: importing the modules that hold a user's own. This runs their code."""

import sys
from hashlib import sha256
from importlib import import_module, invalidate_caches
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

from panelgrove.errors import InputError, refusing_exit


def import_stages(name: str, folder: Path | None) -> ModuleType:
    """The module with this dotted name, or in this `.py` file. Either may lie in `folder`."""
    folder = folder or Path.cwd()
    file = folder / (Path(name).expanduser() if name.endswith(".py") else f"{name}.py")
    if name.endswith(".py") and not file.is_file():
        raise InputError(f"stages: {file} does not exist. Paths are relative to the study file.")
    if not (file.is_file() or all(part.isidentifier() for part in name.split("."))):
        raise InputError(f"stages: '{name}' is no module. Write one like own.py or firm.stages.")
    package = name.partition(".")[0]
    home = file.resolve().parent if file.is_file() else folder
    if (file.is_file() or (folder / package).is_dir()) and str(home) not in sys.path:
        sys.path.append(str(home))
    invalidate_caches()
    try:
        with refusing_exit():
            return _import_file(file.resolve()) if file.is_file() else import_module(name)
    except Exception as error:
        absent = isinstance(error, ModuleNotFoundError) and error.name == package
        remedy = f"Install it, or put {package}.py beside the study file." if absent else "Mend it."
        raise InputError(
            f"stages: {name} cannot be imported ({type(error).__name__}: {error}). {remedy}"
        ) from error


def _import_file(file: Path) -> ModuleType:
    """Import a file, under another name if its own is a library's or another study's."""
    found = find_spec(file.stem) if file.stem.isidentifier() else None
    if found and found.origin and Path(found.origin).resolve() == file:
        return import_module(file.stem)
    name = f"stages_{sha256(bytes(file)).hexdigest()[:12]}"
    if name not in sys.modules:
        spec = spec_from_file_location(name, file)
        assert spec is not None and spec.loader is not None
        sys.modules[name] = module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
