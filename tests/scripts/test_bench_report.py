"""The benchmarks' verdicts and chart, on made-up measurements."""

from dataclasses import asdict
from xml.etree import ElementTree

import chart
import pytest
from cases import Bar, ahead, within
from race import Entry
from report import best_of, is_cleared

MB = 2**20
WEFT = Entry("weft", "weft", milliseconds=[1, 2, 9], peak_bytes=20 * MB)
ENTRIES = [
    WEFT,
    Entry("eager", "pytorch", milliseconds=[8], peak_bytes=10 * MB),
    Entry("eager+channels_last", "pytorch", milliseconds=[6], peak_bytes=30 * MB),
    Entry("compiled", "compiled", milliseconds=[4], peak_bytes=10 * MB),
    Entry("numpy", "numpy", milliseconds=[3]),
    Entry("limit", "weft", milliseconds=[1]),
]


@pytest.mark.parametrize(
    ("bar", "verdict"),
    [
        (ahead(1.5), True),
        (ahead(1.6), False),
        (ahead(2, "pytorch"), True),
        (ahead(3.1, "eager"), False),
        (ahead(3, "eager", leaner=True), True),
        (ahead(1, "compiled", leaner=True), False),
        (ahead(1, "numpy", leaner=True), None),
        (ahead(1, "scipy"), None),
        (within(2), True),
        (within(1.9), False),
        (Bar(most_ms=1.5), False),
        (Bar(most_bytes=MB), False),
    ],
)
def test_a_bar_is_judged_against_the_best_that_it_names(bar, verdict):
    assert is_cleared(asdict(bar), WEFT, best_of(ENTRIES, bar.against)) is verdict


def test_the_chart_has_a_logarithmic_scale_and_keeps_names_as_text():
    svg = ElementTree.fromstring(chart.draw([("A & B", [("<a>", 2), ("b", 8), ("c", 0.5)])], ""))
    two, eight, half = (float(bar.get("width")) for bar in svg.findall("{*}rect"))
    assert eight == pytest.approx(3 * two) and half == pytest.approx(two)
    assert {"A & B", "<a>"} <= {label.text for label in svg.findall("{*}text")}
