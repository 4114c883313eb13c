import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from hypothesis import assume, given
from hypothesis import strategies as st

import topyfic_lib as tf


def make_adata(values):
    return AnnData(obs=pd.DataFrame({"x": values}).rename(index="cell{}".format))


@given(st.lists(st.integers(0, 9), min_size=1), st.integers(0, 9), st.integers(0, 9))
def test_each_removed_cell_counts_once_for_the_first_rule(values, lower_bound, upper_bound):
    metric = np.array(values)
    assume(((metric >= lower_bound) & (metric <= upper_bound)).any())
    adata = make_adata(metric)
    filters = tf.pp.Filters(adata)
    filtered = filters.drop(
        adata,
        {
            "low": ("x", "<", lower_bound),
            "outside": (metric < lower_bound) | (metric > upper_bound),
        },
    )
    removed_counts = filters.summary(filtered)["barcodes"]
    assert filtered.obs["x"].between(lower_bound, upper_bound).all()
    assert removed_counts["low"] == (metric < lower_bound).sum()
    assert removed_counts.sum() + filtered.n_obs == len(metric)


@pytest.mark.parametrize(
    ("rule", "message"),
    [([True], "True or False"), ([1, 2], "True or False"), (("x", ">", 0), "No cell is left")],
)
def test_invalid_rule_raises(rule, message):
    adata = make_adata([1, 2])
    with pytest.raises(tf.InputError, match=message):
        tf.pp.Filters(adata).drop(adata, {"custom": rule})


@pytest.mark.parametrize(("column", "expected"), [("mito_share", "over 10%"), ("x", "over 0.1")])
def test_summary_formats_fraction_limits_as_percentages(column, expected):
    adata = make_adata([0.05, 0.2])
    adata.obs[column] = adata.obs["x"]
    filters = tf.pp.Filters(adata)
    filtered = filters.drop(adata, {"high": (column, ">", 0.1)})
    assert filters.summary(filtered).loc["high", "limit"] == expected
