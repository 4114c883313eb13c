from .gmt import read_gmt as read_gmt
from .gmt import write_gmt as write_gmt
from .go import go_sets as go_sets
from .programs import known_programs as known_programs
from .regulatory import curate_from_go as curate_from_go
from .regulatory import curate_mouse as curate_mouse
