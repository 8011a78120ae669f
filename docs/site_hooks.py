"""MkDocs hooks that bring the repository's examples/ into the site, so links work in both."""

from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]


def on_files(files, config):
    for pattern in ("*.py", "*.yaml"):
        for path in (ROOT / "examples").rglob(pattern):
            name = path.relative_to(ROOT).as_posix()
            files.append(File.generated(config, name, abs_src_path=str(path)))


def on_page_markdown(markdown, **_):
    return markdown.replace("](../../examples/", "](../examples/")
