import re
from pathlib import Path

import pandas as pd
import pytest

import topyfic_lib as tf
from topyfic_lib.pipeline import read_study
from topyfic_lib.pipeline.build import allocate_cores
from topyfic_lib.pipeline.check import check_study
from topyfic_lib.pipeline.cli import main
from topyfic_lib.pipeline.duration import describe_duration
from topyfic_lib.pipeline.steps import plan_steps
from topyfic_lib.pipeline.verify import describe_difference

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("name", ["demo", "public", "pbmc", "paper"])
def test_the_shipped_studies_are_valid(name, monkeypatch):
    monkeypatch.chdir(ROOT)
    assert check_study(read_study(name))[0] == []


def test_all_mistyped_keys_are_reported_with_suggestions(fresh_compendium):
    def add_mistyped_keys(spec):
        spec["datasets"]["data"]["qc"] = {"max_mitto": 0.1}
        spec["models"]["topic"] = {"nruns": 5, "k": "many"}

    fresh_compendium.edit_study(add_mistyped_keys)
    with pytest.raises(tf.InputError) as error:
        read_study(fresh_compendium.study)
    assert all(x in str(error.value) for x in ("mean 'max_mito'", "mean 'n_runs'", "not 'many'"))


def test_check_lists_all_problems_of_the_data(fresh_compendium, monkeypatch):
    monkeypatch.chdir(fresh_compendium.root)
    assert check_study(read_study())[0] == []
    fresh_compendium.edit_study(
        lambda spec: spec["comparisons"]["topic"].update(traits="grup", focus={"group": "contrl"})
    )
    fresh_compendium.edit_study(lambda spec: spec["models"]["topic"].update(genes="absent.txt"))
    fresh_compendium.edit_study(lambda spec: spec.update(parameters={"analyse": {"nmae": "x"}}))
    problems = "\n".join(check_study(read_study())[0])
    assert all(
        x in problems
        for x in ("mean 'group'", "mean 'control'", "mean 'name'", "absent.txt does not exist")
    )


def test_check_warns_of_a_qc_threshold_that_removes_many_cells(fresh_compendium, monkeypatch):
    monkeypatch.chdir(fresh_compendium.root)
    fresh_compendium.edit_study(
        lambda spec: spec["datasets"]["data"].update(qc={"min_counts": 2500})
    )
    with pytest.warns(tf.TopyficWarning, match=r"control will remove \d\d% of .*too few UMIs"):
        check_study(read_study())


def test_check_reports_the_detected_design(fresh_compendium, monkeypatch):
    monkeypatch.chdir(fresh_compendium.root)
    sheet = fresh_compendium.root.parent / "sheet.csv"
    pd.read_csv(sheet).assign(mouse=[1, 2, 3] * 2).to_csv(sheet, index=False)
    fresh_compendium.edit_study(
        lambda spec: spec["comparisons"]["topic"].update(tests=[{"condition": "group"}])
    )
    assert "unpaired: each sample is in one group (3 against 3)" in check_study(read_study())[1][-1]
    fresh_compendium.edit_study(lambda spec: spec["comparisons"]["topic"].update(animal="mouse"))
    assert "is paired: 3 of the 3 mice" in check_study(read_study())[1][-1]
    assert "datasets.data: matrix: X of my counts.h5ad" in check_study(read_study())[1]


@pytest.mark.parametrize(
    ("held_out", "expected_message"),
    [([], "cannot be tested"), (["00", "01", "03", "04"], "leaves out the 2 samples")],
)
def test_check_reports_separately_trained_groups(
    fresh_compendium, monkeypatch, held_out, expected_message
):
    monkeypatch.chdir(fresh_compendium.root)
    model = {"train_apart": "group", "hold_out": {"sample": held_out} if held_out else {}}
    fresh_compendium.edit_study(lambda spec: spec["models"]["topic"].update(model))
    assert expected_message in check_study(read_study())[1][-1]


def test_a_default_study_disables_optional_steps(fresh_compendium, monkeypatch):
    monkeypatch.chdir(fresh_compendium.root)
    kinds = {step.kind for step in plan_steps(read_study()) if step.enabled}
    assert "train" in kinds
    assert not kinds & {"compare_models", "curate_regulatory_genes", "simulate"}


def test_init_overwrites_nothing(fresh_compendium, capsys):
    with pytest.raises(SystemExit):
        main(
            [
                "init",
                str(fresh_compendium.root),
                "--counts",
                str(fresh_compendium.root.parent / "my counts.h5ad"),
            ]
        )
    assert "would be overwritten" in capsys.readouterr().err


def test_init_writes_a_test_for_donors_that_were_pooled(adata, tmp_path):
    pooled = adata.copy()
    pooled.obs = pd.DataFrame(index=adata.obs_names)
    pooled.obs["donor"], pooled.obs["condition"] = list("abc") * 200, ["ctrl", "stim"] * 300
    pooled.write_h5ad(tmp_path / "pooled.h5ad")
    main(["init", str(tmp_path / "new"), "--counts", str(tmp_path / "pooled.h5ad")])
    comparison = read_study(tmp_path / "new/data/studies/new.yml").comparisons["topic"]
    assert (comparison.animal, comparison.tests[0].reference) == ("donor", "ctrl")


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", (2, 4)),
        ("s -j4 --jobserver-auth=3,4", (4, 2)),
        (" -j1", (1, 8)),
        (" -j", (8, 1)),
        (" --jobserver-fds=3,4 -j", (2, 4)),
    ],
)
def test_jobs_share_the_cores(flags, expected):
    assert allocate_cores(flags, 8) == expected


def test_verify_allows_rounding_and_nothing_else(tmp_path):
    for name, row in {"a": "x,0.5", "b": "x,0.50001", "c": "x,0.51", "d": "y,0.5"}.items():
        (tmp_path / name).write_text(f"topic,r\n{row}\n")
    assert [bool(describe_difference(tmp_path / "a", tmp_path / x)) for x in "abcde"] == [
        False,
        False,
        True,
        True,
        True,
    ]


def test_legacy_study_parameters_are_mapped_to_the_current_notebooks(fresh_compendium, monkeypatch):
    parameters = {"analyse": {"genes": "[Apoe]"}, "summarise": {"most_findings": 2}}
    fresh_compendium.edit_study(lambda spec: spec.update(parameters=parameters))
    monkeypatch.chdir(fresh_compendium.root)
    steps = {step.kind: step.parameters for step in plan_steps(read_study())}
    assert steps["compare_topics"]["genes"] == ["Apoe"]
    assert "genes" not in steps["analyse"]
    assert steps["summarise"]["max_findings"] == 2


def test_the_estimated_duration_grows_with_the_sweep_of_the_papers_method(
    fresh_compendium, monkeypatch
):
    monkeypatch.chdir(fresh_compendium.root)

    def describe_build(core_count, **model):
        fresh_compendium.edit_study(lambda spec: spec["models"].update(topic=model))
        steps = plan_steps(study := read_study())
        return describe_duration(study, steps, ["select_k-topic", "train-topic"], core_count)

    monkeypatch.setattr("topyfic_lib.pipeline.duration.estimate_nonzeros", lambda *_: 1e3)
    assert describe_build(1) == ""
    monkeypatch.setattr("topyfic_lib.pipeline.duration.estimate_nonzeros", lambda *_: 4e7)
    assert re.search(r"roughly \d+ minutes", describe_build(1))
    assert re.search(r"roughly \d+ hours", describe_build(1, preset="paper", sweep_runs=100))
    assert re.search(r"roughly \d+ minutes", describe_build(64, preset="paper", sweep_runs=100))
