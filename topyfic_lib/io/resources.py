"""The location of the notebooks, the book configuration and the download registry."""

from pathlib import Path

PACKAGE = Path(__file__).parents[1]
# A wheel includes them in the package; a checkout has them in the package's parent directory.
COMPENDIUM = PACKAGE / "compendium" if (PACKAGE / "compendium").is_dir() else PACKAGE.parent
