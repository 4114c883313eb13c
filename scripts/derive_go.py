"""Derive the package's GO annotation from Debian's r-bioc-go.db and r-bioc-org.hs.eg.db.

apt-get download r-bioc-go.db r-bioc-org.hs.eg.db
for package in *.deb; do dpkg -x "$package" unpacked; done
python scripts/derive_go.py unpacked
"""

import json
import lzma
import sqlite3
import sys
from collections import defaultdict
from pathlib import Path

OUTPUT_PATH = Path(__file__).parents[1] / "topyfic_lib" / "genesets" / "go.json.xz"


def derive_annotation(root: Path) -> dict[str, object]:
    """Return each term's name, branch, is_a and part_of parents, and directly annotated genes."""
    go_database = sqlite3.connect(next(root.rglob("GO.sqlite")))
    human_database = sqlite3.connect(next(root.rglob("org.Hs.eg.sqlite")))
    ids = dict(go_database.execute("select _id, go_id from go_term"))
    parents = defaultdict(set)
    genes = defaultdict(set)
    for branch in ("bp", "mf", "cc"):
        for child, parent, relation in go_database.execute(f"select * from go_{branch}_parents"):
            if relation in ("isa", "part of") and ids[parent] != "all":
                parents[ids[child]].add(ids[parent])
        query = f"select go_id, symbol from go_{branch} join gene_info using (_id)"
        for term, symbol in human_database.execute(f"{query} where evidence != 'ND'"):
            genes[term].add(symbol)
    terms = go_database.execute(
        "select go_id, term, ontology from go_term where go_id != 'all' order by 1"
    )
    return {
        "release": dict(go_database.execute("select * from metadata"))["GOSOURCEDATE"],
        "credit": "Gene Ontology Consortium (CC BY 4.0) and NCBI Gene, through Bioconductor's "
        "GO.db and org.Hs.eg.db (Marc Carlson, Artistic-2.0)",
        "terms": {
            term: [name, branch, sorted(parents[term]), sorted(genes[term])]
            for term, name, branch in terms
        },
    }


if __name__ == "__main__":
    text = json.dumps(derive_annotation(Path(sys.argv[1])), separators=(",", ":"))
    OUTPUT_PATH.write_bytes(lzma.compress(text.encode(), preset=9))
