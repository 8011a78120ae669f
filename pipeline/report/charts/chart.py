"""A finished chart, in the forms that the page, a notebook and Dagster take."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.metadata import distribution
from io import BytesIO
from textwrap import wrap

from panelgrove.best import LEVEL
from panelgrove.errors import InputError
from panelgrove.report import svg
from panelgrove.report.svg.plot import HALF, SMALL, Drawing, tiled

# Matplotlib ships this font, so a PNG has its text on a machine with no fonts of its own.
_PNG_FONTS = ("DejaVuSans.ttf", "DejaVuSans-Bold.ttf")
_PNG_ZOOM = 1.25
_PNG_COLOURS = 96
_LEAST_WIDTH = 100
_MARGIN = 8
_LETTER_WIDTH = 6.5


@dataclass(frozen=True)
class Chart:
    """A drawing with its words: `caption` says how to read it, and `alt` says what it shows."""

    title: str
    caption: str
    alt: str
    drawing: Drawing = field(repr=False)
    narrow: "Chart | None" = field(default=None, repr=False)
    """What a page shows in its place on a phone, where shrinking would leave the text too small."""

    def svg(self, titled: bool = True, max_width: int | None = None) -> str:
        """The chart as an SVG document, which can also stand inside HTML.

        Args:
            titled: Whether to draw the title above it, on a white ground.
            max_width: The most pixels across. A wider chart is drawn smaller, and never cut.
        """
        drawing = self.drawing
        if titled:
            title = svg.text(
                0, 8, self.title, drawing.width * 0.9, font_weight="bold", fill=svg.INK
            )
            body = tiled([Drawing(title, drawing.width, 16), drawing])
            paper = svg.element("rect", width="100%", height="100%", fill=svg.WHITE)
            markup = paper + svg.shifted(body.markup, _MARGIN, _MARGIN)
            drawing = Drawing(markup, body.width + 2 * _MARGIN, body.height + 2 * _MARGIN)
        zoom = _zoom(1, drawing.width, max_width)
        return svg.element(
            "svg",
            drawing.markup,
            xmlns="http://www.w3.org/2000/svg",
            viewBox=f"0 0 {drawing.width:.0f} {drawing.height:.0f}",
            width=round(drawing.width * zoom),
            height=round(drawing.height * zoom),
            role="img",
            aria_label=self.alt,
            font_family="Arial, Helvetica, sans-serif",
            font_size=svg.FONT_SIZE,
            fill=svg.MUTED,
            stroke_linejoin="round",
        )

    def png(self, max_width: int | None = None) -> bytes:
        """The chart as a small PNG with a palette.

        Args:
            max_width: The most pixels across. A wider chart is drawn smaller, and never cut.
        """
        from PIL import Image
        from resvg_py import svg_to_bytes

        pixels = svg_to_bytes(
            self.svg(),
            zoom=_zoom(_PNG_ZOOM, round(self.drawing.width + 2 * _MARGIN), max_width),
            skip_system_fonts=True,
            font_files=_font_files(),
            sans_serif_family="DejaVu Sans",
            # DejaVu is wider than the Arial that the layout allows for.
            style_sheet="text { font-size: 10.5px }",
        )
        image, packed = Image.open(BytesIO(pixels)).convert("RGB"), BytesIO()
        image.quantize(_PNG_COLOURS, Image.Quantize.FASTOCTREE).save(packed, "PNG")
        return packed.getvalue()

    def _repr_svg_(self) -> str:
        return self.svg()


def _zoom(wanted: float, width: float, max_width: int | None) -> float:
    if max_width is None:
        return wanted
    if not max_width >= _LEAST_WIDTH:
        raise InputError(f"max_width is {max_width}. Make it at least {_LEAST_WIDTH}.")
    return min(wanted, int(max_width) / width)


@cache
def _font_files() -> list[str]:
    fonts = distribution("matplotlib").locate_file("matplotlib/mpl-data/fonts/ttf")
    return [str(fonts / name) for name in _PNG_FONTS]


def with_narrow(chart: Chart, draw: Callable[..., Chart]) -> Chart:
    """The chart with a form for phones, from the function that draws it at any `width`."""
    return replace(chart, narrow=draw(width=SMALL))


def chance_style(p: float | None) -> tuple[str, str]:
    """The colour of a mark with this p-value, and its words in the legend."""
    if p is None:
        return svg.SKY, "not tested"
    return (svg.BLUE, f"p < {LEVEL}") if p < LEVEL else (svg.GREY, "could be chance")


def blank(title: str, reason: str, width: float = HALF) -> Chart:
    """A chart with nothing to draw, which says why."""
    lines = wrap(reason, int(width / _LETTER_WIDTH))
    markup = "".join(svg.text(0, 16 * row, line, width) for row, line in enumerate(lines, 1))
    return Chart(title, "", reason, Drawing(markup, width, 16 * len(lines) + 16))
