import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import topyfic_lib as tf
from topyfic_lib.io.files import make_slug, write_csv
from topyfic_lib.io.yaml_text import read_yaml

OBS = pd.DataFrame({"sample": ["007", "007", "010"]}, index=list("abc"))


@pytest.fixture
def file_writer(tmp_path):
    def write_file(text, name="x.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write_file


@pytest.mark.parametrize(
    "text",
    [
        "sample,sex,age\n007,F,1.5\n010,M,\n",
        "My mice;;\n\nSample ID; sex; age\n7; F ;1,5\n;;\n10;M;NA\n",
        "sample,sex,age\n007,\uff26,\uff11.5\n010,M,\n",
        "sample\tsex\tage\n010\tM\n007\tF\t1.5\n007\tF\t1.5\n",
    ],
)
def test_sheet_dialects_give_equal_tables(file_writer, text):
    joined = tf.add_sample_sheet(OBS, file_writer(text))
    pd.testing.assert_frame_equal(joined, OBS.assign(sex=list("FFM"), age=[1.5, 1.5, None]))


def test_xlsx_ids_match_without_leading_zeros(tmp_path):
    pd.DataFrame({"sample": [7, 10], "sex": ["F", "M"]}).to_excel(tmp_path / "x.xlsx", index=False)
    assert tf.add_sample_sheet(OBS, tmp_path / "x.xlsx")["sex"].tolist() == list("FFM")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sample,sex\n007,F\n", "no row for the samples '010'"),
        ("sample,sex\n007,F\n007,M\n010,M\n", "disagree for the samples '007'"),
        ("sample,sex\n7,F\n07,M\n010,M\n", "no row for the samples '007'"),
        ("sample,sex\n007,F\0\n010,M\n", "zero byte"),
        ("mouse,sex\n007,F\n", "one column of samples"),
    ],
)
def test_invalid_sheet_error_states_cause(file_writer, text, message):
    with pytest.raises(tf.InputError, match=message):
        tf.add_sample_sheet(OBS, file_writer(text))


@pytest.mark.filterwarnings("ignore:.*would be one number")
@pytest.mark.parametrize("column", ["mouse", "other"])
@pytest.mark.parametrize("values", [["2.1", "2.10"], ["Bb", "bb"], ["A/a", "A/A"], ["10²", "102"]])
def test_distinct_levels_are_not_merged(file_writer, column, values):
    joined = tf.add_sample_sheet(
        OBS, file_writer(f"sample,{column}\n007,{values[0]}\n010,{values[1]}\n")
    )
    assert joined[column].tolist()[1:] == values


def test_sheet_does_not_overwrite_obs_values(file_writer):
    obs = OBS.assign(sex=["F", None, "M"])
    assert tf.add_sample_sheet(obs, file_writer("sample,sex\n007,F\n010,\n"))[
        "sex"
    ].tolist() == list("FFM")
    with pytest.raises(tf.InputError, match="'sex', and they disagree"):
        tf.add_sample_sheet(obs, file_writer("sample,sex\n007,F\n010,F\n"))


@pytest.mark.parametrize("index_header", ['"" ', ""])
def test_r_row_names_are_read_as_samples(file_writer, index_header):
    text = f'{index_header}"sex" "age"\n"007" "F" 1\n"010" "M" 2\n'
    assert tf.add_sample_sheet(OBS, file_writer(text))["sex"].tolist() == list("FFM")


def test_unused_sheet_rows_warn(file_writer):
    with pytest.warns(tf.TopyficWarning, match="'011'"):
        tf.add_sample_sheet(OBS, file_writer("sample,sex\n007,F\n010,M\n011,M\n"))


@pytest.mark.parametrize(
    "text",
    ["Apoe\n\n Lpl \nApoe", "Apoe, Lpl", "My genes\nGene\nApoe\nLpl", "n;Symbol\n1;Apoe\n2;Lpl"],
)
def test_gene_list_layouts_give_equal_genes(file_writer, text):
    assert tf.read_gene_list(file_writer(text)).index.tolist() == ["Apoe", "Lpl"]


def test_gene_list_with_dates_is_rejected(file_writer):
    with pytest.raises(tf.InputError, match="'1-Mar' are dates"):
        tf.read_gene_list(file_writer("Apoe\n1-Mar\n"))


def test_yaml_scalars_remain_strings(file_writer):
    text = "a: &x {id: 007, on: no}\nb: {<<: *x, id: 1e3}\nc:"
    assert read_yaml(file_writer(text)) == {
        "a": {"id": "007", "on": "no"},
        "b": {"id": "1e3", "on": "no"},
        "c": None,
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\na: 2", "twice"),
        ("a: " + "[" * 5000 + "]" * 5000, "nested deeper"),
        (
            "a0: &a0 [x]\n"
            + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(12)),
            "expands",
        ),
    ],
    ids=["repeat", "deep", "huge"],
)
def test_yaml_rejects_duplicate_keys_and_exceeded_limits(file_writer, text, message):
    with pytest.raises(tf.InputError, match=message):
        read_yaml(file_writer(text))


@given(st.text(), st.text())
def test_slugs_are_ascii_and_unique(first_name, second_name):
    assert make_slug(first_name).replace("-", "").replace("_", "").isascii()
    assert not set(make_slug(first_name)) & set(" /.$'\"")
    assert (make_slug(first_name) == make_slug(second_name)) == (first_name == second_name)


def test_write_csv_escapes_formulas(tmp_path):
    write_csv(pd.DataFrame({"=a": ["@b"], "n": [-1]}, index=["+c"]), tmp_path / "x.csv")
    assert (tmp_path / "x.csv").read_text() == ",'=a,n\n'+c,'@b,-1\n"


def test_na_sample_and_null_level_are_not_missing(file_writer):
    joined = tf.add_sample_sheet(
        pd.DataFrame({"sample": ["NA"]}), file_writer("sample,trem2\nNA,null\n")
    )
    assert joined["trem2"].tolist() == ["null"]


def read_column(path, values, encoding="utf-8"):
    samples = [f"s{index}" for index in range(len(values))]
    pd.DataFrame({"sample": samples, "x": values}).to_csv(path, index=False, encoding=encoding)
    return tf.add_sample_sheet(pd.DataFrame({"sample": samples}), path)["x"].tolist()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@given(level=st.text("αβγδµéüñç漢字Дб", min_size=1, max_size=4))
def test_unicode_levels_round_trip(tmp_path_factory, encoding, level):
    values = [f"IFN-{level}", "control"]
    assert read_column(tmp_path_factory.mktemp("t") / "x.csv", values, encoding) == values


def test_windows_1252_is_decoded(tmp_path):
    assert read_column(tmp_path / "x.csv", ["Müller", "é"], "cp1252") == ["Müller", "é"]


@pytest.mark.filterwarnings("ignore::topyfic_lib.TopyficWarning")
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["0", "1e-04", "0.001"], [0, 1e-4, 0.001]),
        (["0", "2.5 uM", "10uM"], [0, 2.5, 10]),
        (["1 day", "14 days"], [1, 14]),
        (["WT.", "WT", "KO;", "KO"], ["WT", "WT", "KO", "KO"]),
        (["wild type", "Wild-type", "wild type"], ["wild type"] * 3),
        (["Cre+", "Cre-", "Cre", "1-2", "12", "+/-", "-/-", "."], None),
        (["6 h", "2 d"], None),
        (["1E5", "2E4"], None),
    ],
)
def test_units_and_spellings_are_normalised(tmp_path, values, expected):
    assert read_column(tmp_path / "x.csv", values) == (expected or values)


def test_level_with_question_mark_is_rejected(tmp_path):
    with pytest.raises(tf.InputError, match=r"'KO\?'"):
        read_column(tmp_path / "x.csv", ["WT", "KO", "KO?"])


def test_numeric_level_matches_with_unit():
    assert tf.matching(pd.DataFrame({"time": [0, 24]}), {"time": ["24 h"]}).tolist() == [0, 1]


def test_levels_sort_naturally_and_exclude_na():
    obs = pd.DataFrame({"day": ["D14", "D2", "NA", "D7"]})
    participation = pd.DataFrame({"topic1": [0.3, 0.1, 0.9, 0.2]})
    assert list(tf.tl.over_time(participation, obs, "day").index) == ["D2", "D7", "D14"]
