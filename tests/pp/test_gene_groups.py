import pandas as pd
import pytest
from anndata import AnnData

import topyfic_lib as tf
from topyfic_lib.pp.gene_groups import mark_excluded_genes

GENES_BY_GROUP = {
    "mitochondrial": "MT-CO1 mt-Nd4l",
    "Ribosomal": "RPL3 Rps27a RPLP0",
    "sex": "XIST Xist Ddx3y KDM5D",
    "hemoglobin": "HBB HBA1 Hbb-bs Hba-a1",
    "immunoglobulin": "IGHM IGKC IGHG1 Ighv1-26 IGLC2 IGLV2-14",
    "T_cell_receptor": "TRAC TRBC2 TRAV12-1 Trbv19",
}
UNGROUPED_GENES = "MTOR RPS6KA1 HBEGF HBP1 IGF1 IGHMBP2 IGLON5 TRAF2 TRADD TRDN DDX3X APOE"
VAR = pd.DataFrame(index=" ".join([*GENES_BY_GROUP.values(), UNGROUPED_GENES]).split())


@pytest.mark.parametrize("group", GENES_BY_GROUP)
def test_group_matches_members_and_not_similar_symbols(group):
    assert list(VAR.index[mark_excluded_genes(VAR, group)]) == GENES_BY_GROUP[group].split()


def test_unmatched_gene_warns_and_misspelled_group_raises():
    with pytest.warns(tf.TopyficWarning, match="no genes for 'Malat1'"):
        assert list(VAR.index[mark_excluded_genes(VAR, ["apoe ", "Malat1"])]) == ["APOE"]
    with pytest.raises(tf.InputError, match="Did you mean 'ribosomal'"):
        mark_excluded_genes(VAR, ["ribosmal"])


def test_exclude_genes_equals_fitting_on_gene_subset(adata, fit):
    names = ["RPL3", "MT-CO1", *adata.var_names[2:]]
    renamed_adata = AnnData(adata.X, adata.obs, pd.DataFrame(index=names))
    model = fit(renamed_adata, exclude_genes=["ribosomal", "mitochondrial", names[2]])
    pd.testing.assert_frame_equal(model.weights, fit(renamed_adata[:, 3:].copy()).weights)
