"""Consensus LDA topic models of single-cell RNA-seq."""

import lazy_loader

# The names are declared in __init__.pyi and load on first use, so that `make` starts quickly.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
