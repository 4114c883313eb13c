from .brain import brain_samples as brain_samples
from .programs import no_structure as no_structure
from .programs import planted_programs as planted_programs
from .raw_files import write_cell_ranger_runs as write_cell_ranger_runs
