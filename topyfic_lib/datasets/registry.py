"""Downloads by name, URL and SHA-256, from ``data/registry.txt``."""

import os
from pathlib import Path

import pooch

from ..errors import InputError, format_unknown_name_error
from ..io.files import PathLike, compute_checksum
from ..io.resources import COMPENDIUM

FETCHED_CHECKSUMS: dict[str, str] = {}  # the SHA-256 of each file that this process requested


def create_registry(download_directory: PathLike) -> pooch.Pooch:
    """Return the registry, with ``download_directory`` as its cache."""
    downloader = pooch.create(Path(download_directory), base_url="")
    downloader.load_registry(COMPENDIUM / "data" / "registry.txt")
    return downloader


def fetch(name: str, folder: PathLike = "data/raw/downloads") -> Path:
    """Download a file of the registry, unless it is already cached.

    Its SHA-256 checksum is verified. To work without internet, set the environment variable
    ``TOPYFIC_MIRROR`` to a directory that holds the files; a file that is found there is not
    downloaded.

    Parameters
    ----------
    name
        The file's name in ``data/registry.txt``.
    folder
        The directory in which downloads are cached.

    Returns
    -------
    pathlib.Path
        The path of the file, in the mirror or in ``folder``.

    Examples
    --------
    >>> model = tf.read_model(tf.datasets.fetch("published/rsn_combined.p"))  # doctest: +SKIP
    """
    downloader = create_registry(folder)
    if name not in downloader.registry:
        raise InputError(format_unknown_name_error("download", name, downloader.registry))
    FETCHED_CHECKSUMS[name] = downloader.registry[name]
    if (mirror := os.environ.get("TOPYFIC_MIRROR")) and (
        mirror_path := Path(mirror, name)
    ).is_file():
        if compute_checksum(mirror_path) != downloader.registry[name]:
            raise InputError(
                f"{mirror_path} does not have the registered SHA-256. Replace or remove it."
            )
        return mirror_path
    try:
        return Path(downloader.fetch(name))
    except (OSError, ValueError) as error:
        raise InputError(
            f"{name} could not be fetched from {downloader.get_url(name)} "
            f"({type(error).__name__}). Without internet, set TOPYFIC_MIRROR to a directory that "
            "has a file of that name."
        ) from error
