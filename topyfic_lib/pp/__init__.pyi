from .cell_types import label_by_markers as label_by_markers
from .cell_types import transfer_labels as transfer_labels
from .cleaning import Cleaned as Cleaned
from .cleaning import clean as clean
from .embedding import umap as umap
from .genes import cell_metrics as cell_metrics
from .limits import Limits as Limits
from .normalise import pflog1ppf as pflog1ppf
