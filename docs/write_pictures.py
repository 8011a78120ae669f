"""Draws images/ from a fresh run of the demo. It needs the extra `test`, and `chromium`."""

import io
import runpy
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
from PIL import Image
from playwright.sync_api import sync_playwright

import panelgrove as pg

DOCS = Path(__file__).parent
COMMAND = Path(sys.executable).with_name("panelgrove")
SCREEN = {"width": 1366, "height": 710}
CHARTS = {
    "folds": ("fold_timeline", {}),
    "fund_value": ("fund_value", {}),
    "capacity_curve": ("capacity_curve", {}),
    "ranked_features": ("ranked_features", {"top": 12}),
    "regime_probability": ("regime_probability", {}),
    "frontier_bets": ("frontier_bets", {"top": 10}),
}


def save(name, png):
    """A palette makes a picture about a third of the size."""
    picture = Image.open(io.BytesIO(png)).convert("RGB")
    small = picture.quantize(256, dither=Image.Dither.NONE)
    small.save(DOCS / "images" / f"{name}.png", optimize=True)


def draw_charts(folder):
    tables = {path.stem: pl.scan_parquet(path) for path in folder.glob("tables/*.parquet")}
    for name, (chart, options) in CHARTS.items():
        png = pg.chart(chart, tables, width=720, **options).png()
        (DOCS / "images" / f"{name}.png").write_bytes(png)


def draw_tree():
    example = runpy.run_path(str(DOCS.parent / "examples" / "panel_trees.py"))
    figure, _ = example["engine"].plot()
    figure.savefig(png := io.BytesIO(), format="png", dpi=90, bbox_inches="tight")
    save("tree", png.getvalue())


@contextmanager
def served(folder):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    ui = subprocess.Popen(
        [COMMAND, "ui", folder / "study.yaml", "--out", folder, "--port", str(port)]
    )
    try:
        while not listens(port):
            if ui.poll() is not None:
                sys.exit("The UI did not start.")
            time.sleep(1)
        yield f"http://127.0.0.1:{port}"
    finally:
        ui.terminate()
        ui.wait()


def listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def take_screenshots(folder):
    with sync_playwright() as playwright, served(folder) as address:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport=SCREEN)
        page.goto((folder / "report.html").as_uri())
        save("report", page.screenshot())
        page.route(lambda url: not url.startswith(address), lambda route: route.abort())
        page.goto(f"{address}/locations/panelgrove.definitions/asset-groups/regimes")
        page.get_by_text("Hide navigation").click()
        page.get_by_text("100% filled").first.wait_for()
        page.wait_for_timeout(3_000)
        assert str(folder.parent) not in page.inner_text("body"), "The picture would show a path."
        save("dagster", page.screenshot())


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        demo = Path(scratch, "panelgrove-demo")
        subprocess.run([COMMAND, "demo", "--out", demo], check=True)
        draw_charts(demo)
        take_screenshots(demo)
    draw_tree()
