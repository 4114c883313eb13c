"""Running one test of the study file."""

import warnings
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..columns import matching
from ..errors import TopyficWarning
from ..report.words import SIGNIFICANT_FDR
from ..tl.abundance import compare_proportions, split_effects
from ..tl.animals import compare_conditions
from ..tl.training_bias import biased_cells, exclude_training_animals
from .schema import Test

__all__ = ["ConditionTest", "biased_cells", "run_condition_test"]


class ConditionTest(NamedTuple):
    """The result of `run_condition_test`."""

    test: dict[str, Any]  # with every key of a test in the study file
    topics: pd.DataFrame  # from `tl.compare_conditions`
    proportions: pd.DataFrame | None  # from `tl.compare_proportions`
    sources: pd.DataFrame | None  # from `tl.split_effects`
    obs: pd.DataFrame  # of the cells whose topics were tested
    excluded_count: int  # animals that were left out of that, as they trained the model


def _sort_results(table: pd.DataFrame) -> pd.DataFrame:
    """Put the largest effects first, among the significant ones if there are any."""
    keys = table["effect"].abs(), table["fdr"] < SIGNIFICANT_FDR, table["kind"] != "simple effect"
    return table.iloc[np.lexsort([-key.to_numpy(float) for key in keys])].reset_index(drop=True)


def run_condition_test(
    test: Mapping[str, Any],
    participation: pd.DataFrame,
    obs: pd.DataFrame,
    *,
    animal: str,
    min_cells: int,
    named_by_trait: Collection[str] = (),
) -> ConditionTest:
    """Test the topics and, if there are several cell types, their proportions.

    The FDR is over the ``topics`` of ``test``. But a topic of ``named_by_trait`` was selected from
    all topics, so all of them count for its FDR.
    """
    test = {**Test(condition="").model_dump(), **test}
    options = {key: value for key, value in test.items() if key != "topics"}
    options.update(animal=animal, min_cells=min_cells)
    factors = [name for name in (test["condition"], test["interaction"]) if name]
    is_selected = matching(obs, test["cells"])
    selected_obs = obs[is_selected]
    is_biased, _ = exclude_training_animals(
        participation[is_selected], selected_obs, factors, animal
    )

    topic_names = list(test["topics"])
    if set(topic_names) & set(named_by_trait):
        topic_names += list(participation.columns.drop(topic_names))

    def test_topics(compare: Callable[..., pd.DataFrame]) -> pd.DataFrame:
        table = compare(participation, obs, topics=topic_names, **options)
        return _sort_results(table[table["topic"].isin(test["topics"] or participation.columns)])

    proportions = sources = None
    has_cell_types = "cell_type" in obs and selected_obs["cell_type"].nunique() > 1
    with warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", ".* trained the model", TopyficWarning
        )  # `excluded_count`
        topics = test_topics(compare_conditions)
        if (
            has_cell_types
            and not test["within"]
            and "cell_type" not in [*factors, *test["covariates"]]
        ):
            proportions = _sort_results(compare_proportions(obs, **options))
            sources = test_topics(split_effects)
    excluded_count = selected_obs[animal][is_biased].nunique()
    return ConditionTest(
        test, topics, proportions, sources, selected_obs[~is_biased], excluded_count
    )
