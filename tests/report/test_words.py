import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from topyfic_lib.report import html
from topyfic_lib.report.words import format_percent, format_subset_size


@given(st.floats(0, 1))
def test_only_none_and_all_are_written_as_0_and_100_percent(fraction):
    text = format_percent(fraction)
    number = float(text.split()[-1].removesuffix("%"))
    assert number == pytest.approx(100 * fraction, abs=0.5001)
    assert (number in (0, 100)) == (fraction in (0, 1))


@pytest.mark.parametrize(
    ("n", "total", "text"),
    [
        (1, 1, "the only mouse"),
        (2, 2, "both mice"),
        (1, 2, "1 of the 2 mice"),
        (0, 5, "none of the 5 mice"),
        (5, 5, "all 5 mice"),
    ],
)
def test_subset_sizes_are_formatted_relative_to_the_total(n, total, text):
    assert format_subset_size(n, total, "mouse") == text


def test_table_cells_are_rounded_formatted_and_escaped():
    table = pd.DataFrame({"n": [18751], "level": [999.7], "kept": [True], "FDR": [7.364e-4]})
    assert html.format_table_cells(table).iloc[0].tolist() == ["18,751", "1,000", "yes", "0.00074"]
    assert html.format_table_cells(table.assign(FDR="< 0.05"))["FDR"][0] == "&lt; 0.05"
