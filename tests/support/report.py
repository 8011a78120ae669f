"""A report's inputs, and ways to read what it drew."""

from xml.etree import ElementTree

from panelgrove.report import Provenance

PROVENANCE = Provenance("a" * 32, "b" * 32, "c" * 32, [("panel", "unique_keys", "No repeats.", 3)])


def elements(chart, name):
    """The chart's SVG elements of one kind. Parsing fails unless it is well-formed XML."""
    root = ElementTree.fromstring(chart.svg(titled=False))
    return list(root.iter(f"{{http://www.w3.org/2000/svg}}{name}"))


def words(chart):
    return [text.text for text in elements(chart, "text")]


def tipped(chart, name):
    """The elements that have a tooltip, by its text."""
    return {mark[0].text: mark for mark in elements(chart, name) if len(mark)}
