import os
from functools import cache
from pathlib import Path

import matplotlib
import pytest
from hypothesis import settings

import topyfic_lib as tf

pytest_plugins = ["tests.compendia"]

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def mirror():
    directory = Path(os.environ.get("TOPYFIC_MIRROR") or ROOT.parent / "shared" / "data" / "mirror")
    if not directory.is_dir():
        pytest.skip("needs real data: set TOPYFIC_MIRROR to a directory with the registry's files")
    os.environ["TOPYFIC_MIRROR"] = str(directory.absolute())
    return directory.absolute()


@pytest.fixture(scope="session")
def real(mirror):
    return cache(tf.datasets.load_public)


@pytest.fixture(scope="session")
def published(mirror):
    return tf.read_model(mirror / "published" / "rsn_combined.p")


@pytest.fixture(scope="session")
def planted():
    """Three cell types and an activity program."""
    return tf.simulate.planted_programs(n_cells=600, n_genes=900, n_types=3, rare=0.15, depth=1500)


@pytest.fixture(scope="session")
def adata(planted):
    return planted[0]


@pytest.fixture(scope="session")
def fit():
    def fit_small_model(data, k=4, **options):
        return tf.fit(data, k, **{"n_runs": 8, "progress": False, "n_jobs": 1} | options)

    return fit_small_model


@pytest.fixture(scope="session")
def model(adata, fit):
    return fit(adata)


@pytest.fixture(scope="session")
def theta(model, adata):
    return model.transform(adata)
