"""Where a study and its results are, and the lock that gives them to one run at a time."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from panelgrove.errors import InputError
from panelgrove.study import Study, load_study

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Location:
    study_file: Path
    folder: Path
    supplied: tuple[str, ...] = ()
    """The sections whose table comes from an upstream asset, and not from the study's `path`."""

    @classmethod
    def of(
        cls, study_file: str | Path, out: str | Path | None, supplied: Iterable[str] = ()
    ) -> "Location":
        """Results go beside the study file unless `out` names a folder."""
        file = Path(study_file).expanduser().resolve()
        folder = file.parent / "results" if out is None else Path(out).expanduser()
        return cls(file, folder.resolve(), tuple(supplied))

    @property
    def store(self) -> Path:
        return self.folder / "store"

    def snapshot(self, section: str) -> Path:
        """The copy of an upstream asset's table, which the study then reads as it would a file."""
        return self.store / ".supplied" / f"{section}.parquet"

    def awaited(self) -> list[str]:
        """The sections whose upstream asset has not given its table yet."""
        return [section for section in self.supplied if not self.snapshot(section).exists()]

    def remedy(self) -> str:
        """What to do about a table that is not current."""
        if awaited := self.awaited():
            return f"Materialize {' and '.join(awaited)} first, from the assets upstream."
        return "Materialize it as well; `panelgrove run` brings in what an asset needs."

    def load(self) -> Study:
        return load_study(self.study_file, {name: self.snapshot(name) for name in self.supplied})

    def lock(self, name: str) -> FileLock:
        """The system frees the lock of a process that is killed."""
        try:
            self.store.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"Cannot make the results folder {self.folder}: {error.strerror}. Name another "
                "with --out."
            ) from error
        return FileLock(self.store / f".{name}.lock", is_singleton=True, thread_local=False)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Wait for any other run on this folder."""
        lock = self.lock("run")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            log.warning("Waiting for another run on %s to end.", self.folder)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()
