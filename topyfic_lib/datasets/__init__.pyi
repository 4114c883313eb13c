from .gene_sets import load_gene_sets as load_gene_sets
from .public import load_public as load_public
from .registry import fetch as fetch
