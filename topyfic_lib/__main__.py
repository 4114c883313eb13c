"""``python -m topyfic_lib`` is the `topyfic` command."""

import sys

from .pipeline.cli import main

sys.exit(main())
