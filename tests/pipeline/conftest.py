import pytest
from support.data import make_study


@pytest.fixture
def saved(tmp_path):
    """Save text or a frame under a name, and return its path."""

    def save(content, name=None):
        is_text = isinstance(content, str)
        path = tmp_path / (name or ("panel.csv" if is_text else "panel.parquet"))
        path.parent.mkdir(parents=True, exist_ok=True)
        if is_text:
            path.write_bytes(content.encode())
        else:
            content.write_parquet(path)
        return path

    return save


@pytest.fixture
def study_of(saved):
    """The study of a panel that is given as text or as a frame."""
    return lambda content, **sections: make_study(saved(content), **sections)
