import os
import tempfile

import numba
import pytest

from panelgrove.numerics import kernels


@pytest.fixture
def read_only(tmp_path, monkeypatch):
    """An installation and a home that take no file, and the cache folder that results."""
    monkeypatch.setattr(os, "access", lambda path, mode: mode == os.F_OK)
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")

    def cache():
        os.environ.clear()
        kernels.provide_cache()
        assert os.environ["NUMBA_CACHE_DIR"] == numba.config.CACHE_DIR
        return tmp_path / numba.config.CACHE_DIR

    return cache


def test_kernels_go_to_a_private_folder_that_later_runs_find(read_only):
    folder = read_only()
    assert folder == read_only() and folder.stat().st_mode & 0o777 == 0o700


def test_a_folder_that_others_can_write_is_not_used(read_only):
    shared = read_only()
    shared.chmod(0o777)
    assert read_only() != shared


def test_a_file_in_the_folders_place_does_not_stop_the_import(read_only):
    taken = read_only()
    taken.rmdir()
    taken.touch()
    assert read_only().is_dir()
