import pandas as pd
import pytest

from topyfic_lib.pipeline.expected import compare_results


def test_results_may_differ_only_by_their_tolerance():
    expected = pd.DataFrame({"expected": 0.5, "tolerance": 0.05}, ["near", "far", "lost"])
    values = pd.Series({"near": 0.54, "far": 0.56, "new": 0.5})
    assert compare_results(values, expected) == {
        "near": "",
        "far": "0.56, but 0.5 +/- 0.05 was expected",
        "lost": "this build has no such result",
        "new": "only this build has this result",
    }


@pytest.mark.xdist_group("built")
def test_make_verify_fails_on_a_result_that_differs_from_the_expected_one(compendium_copy):
    assert compendium_copy.run_make("expected").returncode == 0
    (path,) = compendium_copy.root.glob("data/expected/*.csv")
    expected = pd.read_csv(path, index_col="result")
    assert expected.index.str.contains("group mean").any()
    assert expected["expected"]["model topic: number of topics"] == 4
    expected.loc["model topic: number of topics", "expected"] = 5
    expected.to_csv(path)
    process = compendium_copy.run_make("verify")
    assert process.returncode != 0
    assert "model topic: number of topics: 4, but 5 +/- 0 was expected" in process.stdout
    assert f"{len(expected) - 1} of {len(expected)} headline results agree" in process.stdout
    matching_count, _, table_count = process.stdout.splitlines()[-1].split()[:3]
    assert matching_count == table_count
