import os
import pickle
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.decomposition import non_negative_factorization

import topyfic_lib as tf
from topyfic_lib.pipeline.schema import Model

DATA_DIRECTORY = Path(__file__).parents[1] / "data"


@pytest.mark.parametrize("options", [{}, {"batch": "batch"}, {"preset": "paper"}])
def test_a_saved_model_round_trips_and_is_readable_as_anndata(adata, fit, options, tmp_path):
    model = fit(adata, **options).rename({1: "a/b $x"})
    model.save(tmp_path / "m.h5ad")
    reloaded = tf.read_model(tmp_path / "m.h5ad")
    pd.testing.assert_frame_equal(
        reloaded.transform(adata), model.transform(adata), check_exact=True
    )
    pd.testing.assert_frame_equal(reloaded.topics, model.topics)
    pd.testing.assert_frame_equal(*(tf.differential_genes(m, 1, 2) for m in (reloaded, model)))
    assert (reloaded.settings, reloaded.info) == (model.settings, model.info)
    assert anndata.read_h5ad(tmp_path / "m.h5ad").shape == model.weights.T.shape


@pytest.mark.parametrize("name", ["m.h5", "m.p", "m.csv", "m"])
def test_a_saved_model_opens_under_any_name(model, name, tmp_path):
    combined = tf.combine({"5xFAD/Trem2 100%": model, "WT": model})
    combined.save(tmp_path / name)
    pd.testing.assert_frame_equal(tf.read_model(tmp_path / name).topics, combined.topics)


def test_format_1_loads_and_reproduces_its_stored_projection(tmp_path):
    model = tf.read_model(DATA_DIRECTORY / "simulated-model-format-1.h5ad")
    cells = anndata.read_h5ad(DATA_DIRECTORY / "simulated-cells.h5ad")
    model.save(tmp_path / "again.h5ad")
    for loaded_model in (model, tf.read_model(tmp_path / "again.h5ad")):
        np.testing.assert_allclose(loaded_model.transform(cells), cells.obsm["topics"], atol=1e-3)


@pytest.mark.parametrize("version", [2, 3])
def test_later_formats_load_and_reproduce_their_stored_results(version):
    model = tf.read_model(DATA_DIRECTORY / f"simulated-model-format-{version}.h5ad")
    cells = anndata.read_h5ad(DATA_DIRECTORY / "simulated-cells.h5ad")
    np.testing.assert_allclose(model.transform(cells), model.info["participation"], atol=1e-3)
    assert list(tf.differential_genes(model, 1, 2).index[:3]) == model.info["leading_genes"]


def test_format_1_requires_measure_genes_before_a_gene_test():
    model = tf.read_model(DATA_DIRECTORY / "simulated-model-format-1.h5ad")
    with pytest.raises(tf.InputError, match="measure_genes"):
        tf.differential_genes(model, 1, 2)
    model = model.measure_genes(anndata.read_h5ad(DATA_DIRECTORY / "simulated-cells.h5ad"))
    significant_genes = tf.tl.clear_differences(tf.differential_genes(model, 1, 2), "a", "b")
    assert set(significant_genes["higher_in"]) == {"a", "b"}


@pytest.mark.parametrize("version", [1, 2])
def test_cells_that_only_reuse_the_batches_names_are_not_corrected(version):
    model = tf.read_model(DATA_DIRECTORY / f"simulated-model-format-{version}.h5ad")
    cells = anndata.read_h5ad(DATA_DIRECTORY / "simulated-cells.h5ad")
    cells = cells[cells.obs["batch"] == "a"].copy()
    cells.obs["batch"] = np.resize(["a", "b"], cells.n_obs)
    without_batches = anndata.AnnData(cells.X, cells.obs[[]], cells.var)
    pd.testing.assert_frame_equal(model.transform(cells), model.transform(without_batches))


def test_corrupt_non_model_and_newer_files_raise_specific_errors(model, adata, tmp_path):
    path = tmp_path / "m.h5ad"
    model.save(path)
    with h5py.File(path, "r+") as file:
        file["uns/topyfic_lib/format_version"][()] = 99
    with pytest.raises(tf.InputError, match="Upgrade"):
        tf.read_model(path)
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(tf.InputError, match="damaged"):
        tf.read_model(path)
    adata.copy().write_h5ad(path)
    with pytest.raises(tf.InputError, match="not a topic model"):
        tf.read_model(path)


def test_a_failed_save_leaves_the_old_file(model, tmp_path, monkeypatch):
    model.save(tmp_path / "m.h5ad")

    def write_until_disk_full(self, path, **options):
        Path(path).write_bytes(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(anndata.AnnData, "write_h5ad", write_until_disk_full)
    with pytest.raises(OSError, match="No space"):
        model.select([1]).save(tmp_path / "m.h5ad")
    assert tf.read_model(tmp_path / "m.h5ad").n_topics == model.n_topics
    assert [p.name for p in tmp_path.iterdir()] == ["m.h5ad"]


def test_reading_a_pickle_executes_no_code(tmp_path):
    class MkdirOnUnpickle:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (tmp_path / "m.p").write_bytes(pickle.dumps(MkdirOnUnpickle()))
    with pytest.raises(tf.InputError, match="not of a Topyfic"):
        tf.read_model(tmp_path / "m.p")
    assert not (tmp_path / "ran").exists()


def test_the_published_models_load_with_the_expected_shapes(published, mirror):
    assert published.gene_weights.shape == (2701, 27)
    np.testing.assert_allclose(published.gene_weights.min(), 1 / 27)
    parents = (tf.read_model(mirror / "published" / f"rsn_{x}_k15.p") for x in ("5xfad", "control"))
    assert [parent.n_topics for parent in parents] == [13, 15]


def test_topyfic_hdf5_and_yaml_files_load_with_the_same_weights(model, adata, tmp_path):
    weights = model.rename("Topic_").weights
    with h5py.File(tmp_path / "m.h5", "w") as file:
        file["N"] = weights.shape[1]
        file["model/exp_dirichlet_component_"] = (weights / weights.sum()).T
        file["model/doc_topic_prior_"] = 0.25
        for name in weights:
            file[f"topics/{name}/gene_weights"] = weights[[name]]
            file[f"topics/{name}/gene_information"] = np.array(["index", *weights.index], object)[
                :, None
            ]
            topic = {"Topic ID": name, "Gene weights": weights[name].to_dict()}
            (tmp_path / f"{name}.yaml").write_text(yaml.dump(topic))
    (tmp_path / "model.yaml").write_text(yaml.dump({"Topic IDs": list(weights)}))
    for name in ("m.h5", "model.yaml"):
        pd.testing.assert_frame_equal(
            tf.read_model(tmp_path / name).weights, weights, check_like=True
        )
    assert tf.read_model(tmp_path / "m.h5").topics["prior"].tolist() == [0.25] * 4
    with pytest.raises(tf.InputError, match=r"\.p or \.h5"):
        tf.read_model(tmp_path / "model.yaml").transform(adata)


@pytest.mark.parametrize(
    "name",
    ["starcat_spectra.k_4.dt_0_1.txt", "spectra.k_4.dt_0_1.consensus.txt", "V1.reference.tsv"],
)
def test_cnmfs_variance_scaled_spectra_are_refused(model, name, tmp_path):
    model.weights.T.to_csv(tmp_path / f"run.{name}", sep="\t")
    with pytest.raises(tf.InputError, match="gene_spectra_tpm"):
        tf.read_model(tmp_path / f"run.{name}")


def test_spectra_in_a_cnmf_directory_reproduce_cnmf_usages(model, adata, tmp_path):
    tpm, genes = (
        adata[:50].to_df().pipe(lambda x: 1e6 * x.div(x.sum(axis=1), axis=0)),
        adata.var_names[::3],
    )
    spectra = (model.weights / model.weights.sum() * [1e6, 2e6, 1e6, 5e5]).T
    spectra.to_csv(path := tmp_path / "run.gene_spectra_tpm.k_4.dt_0_1.txt", sep="\t")
    (tmp_path / "run.overdispersed_genes.txt").write_text("\n".join(genes))
    (tmp_path / "cnmf_tmp").mkdir()
    sd = tpm.std() + 1
    np.savez(tmp_path / "cnmf_tmp" / "run.tpm_stats.df.npz", data=np.c_[tpm.mean(), sd])
    options = {
        "H": (spectra / sd)[genes].to_numpy(),
        "update_H": False,
        "tol": 1e-8,
        "max_iter": 5000,
    }
    usage = non_negative_factorization((tpm / sd)[genes].to_numpy(), **options)[0]
    actual = tf.read_model(path).transform(adata[:50])
    np.testing.assert_allclose(actual, usage / usage.sum(axis=1, keepdims=True), atol=1e-3)


def test_spectra_project_in_either_orientation(model, adata, theta, tmp_path):
    spectra = (1e6 * model.weights / model.weights.sum()).T.set_axis([1, 2, 3, 4])
    spectra.to_csv(tmp_path / "run.gene_spectra_tpm.k_4.dt_0_1.txt", sep="\t")
    model.weights.to_csv(tmp_path / "table.csv")
    for path in tmp_path.iterdir():
        assert tf.repeatability(tf.read_model(path).transform(adata), theta, r=0.9) == 1


def test_settings_of_earlier_study_files_still_choose_the_consensus():
    assert Model(settings={"refine": "false", "graph": "weights"}).settings == {
        "consensus": "paper"
    }
    assert Model(preset="paper", settings={"refine": True}).settings == {"consensus": "default"}
