import gseapy
import numpy as np
import pandas as pd
import pytest

from topyfic_lib.tl.enrichment import _run_fgsea, _test_overlaps

GENES = [f"G{index}" for index in range(400)]


@pytest.fixture
def gene_sets():
    rng = np.random.default_rng(0)
    sets = {
        f"random {size}": list(rng.choice(GENES, size, replace=False)) for size in range(10, 40)
    }
    return {**sets, "top": GENES[:60:3], "bottom": GENES[-60::3]}


def test_ranked_enrichment_equals_that_of_prerank(gene_sets):
    ranking = pd.Series(np.sort(np.random.default_rng(1).normal(size=400))[::-1], GENES)
    options = {"min_size": 10, "method": "multilevel", "eps": 1e-10, "threads": 1, "seed": 3}
    expected = gseapy.prerank(ranking, gene_sets, outdir=None, **options).res2d.set_index("Term")
    rows = list(_run_fgsea(ranking, gene_sets, 3))
    assert len(rows) == len(expected)
    for term, nes, p, genes in rows:
        assert (nes, p) == pytest.approx(tuple(expected.loc[term, ["NES", "NOM p-val"]]))
        assert genes.split() == expected["Lead_genes"][term].split(";")


def test_over_representation_equals_that_of_gseapy(gene_sets):
    query = set(GENES[:50])
    terms, p_values, odds_ratios, *_ = gseapy.stats.calc_pvalues(query, gene_sets, set(GENES))
    table = _test_overlaps(query, gene_sets, len(GENES)).set_index("term").sort_index()
    assert tuple(table.index) == terms
    np.testing.assert_allclose(table[["p", "odds_ratio"]].T, [p_values, odds_ratios])


def test_a_set_without_a_p_value_prints_no_warning(capfd):
    ranking = pd.Series(np.r_[np.linspace(100, 50, 200), np.linspace(-0.001, -0.002, 200)], GENES)
    ((_, _, p, _),) = _run_fgsea(ranking, {"bottom": GENES[-100:]}, 0)
    assert np.isnan(p)
    assert not capfd.readouterr().err
