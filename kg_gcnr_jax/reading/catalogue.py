"""Public data sets by name, downloaded once and checked against their digests."""

import os
import shutil
import tarfile
from pathlib import Path

import platformdirs

from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.files import atomic_path, writing_to

_CONVE = "https://github.com/TimDettmers/ConvE/raw/master/"
_LIGHTKG = (
    "https://github.com/1371149/LightKG/raw/"
    "4776f9aadfb3dfd3296665e4d6c9135baa02b6a2/dataset/lastfm/"
)
# Name: the address of a folder, and the SHA-256 of each file to take from it.
CATALOGUE = {
    "fb15k-237": (
        _CONVE,
        {"FB15k-237.tar.gz": "311df7930f842a02979eaa7a802484a6afe62303c07f915f1e6edbc30cbe05e8"},
    ),
    "wn18rr": (
        _CONVE,
        {"WN18RR.tar.gz": "1eb9152f804c140d163462c0d49f65e5a0b30ab5fbb375c5e3353c11a6249060"},
    ),
    "umls": (
        _CONVE,
        {"umls.tar.gz": "26223aa91f0ec8db2324e0f489b9a4425e04d1d0df72ce5cfd62af4b91aee6fd"},
    ),
    "lastfm": (
        _LIGHTKG,
        {
            "lastfm.kg": "bd5d4163cbf3358b1c46e33a503a2ac1773ae353b4e8af0fb19dbaada93fb4cf",
            "lastfm.link": "c5c654ea036cc6b397784e31e271186942fe21f47cc1317c15218c6d86b58b37",
            "lastfm.test.inter": "4a51069b1769e7419799ce5f7bb984433a4a97aa9d7879815774190ab781b0cf",
            "lastfm.train.inter": (
                "4a7e1c6d93a381d9c8f68046bb13d1e6ed29524e91cc886e20756de4574b4f9f"
            ),
            "lastfm.valid.inter": (
                "e5f809fc58763d2cd0d3f815e2fb2f6fae7540602819f7623044d595bebd0e77"
            ),
        },
    ),
}
_ARCHIVED = ("train.txt", "valid.txt", "test.txt")


def fetch(name: str) -> Path:
    """The data folder of a catalogue name, under `KG_GCNR_CACHE` or the user's cache."""
    cache = Path(os.environ.get("KG_GCNR_CACHE") or platformdirs.user_cache_dir("kg-gcnr"))
    folder = cache / "data" / name
    if not folder.is_dir():
        with writing_to(f"{cache} (KG_GCNR_CACHE)"):
            folder.parent.mkdir(parents=True, exist_ok=True)
        address, digests = CATALOGUE[name]
        with atomic_path(folder) as partial:
            for file, digest in digests.items():
                _download(address, file, digest, partial)
    return folder


def _download(address: str, file: str, digest: str, folder: Path) -> None:
    import pooch

    try:
        pooch.retrieve(address + file, f"sha256:{digest}", file, folder)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot download {address}{file}: {error}\n"
            "Try again, or put the files in a folder yourself and give that as --data."
        ) from error
    if file.endswith(".tar.gz"):
        _unpack(folder / file)


def _unpack(archive: Path) -> None:
    """Takes the three tables, at whatever depth they lie."""
    with tarfile.open(archive) as members:
        for member in members:
            name = Path(member.name).name
            if name in _ARCHIVED and (content := members.extractfile(member)):
                with archive.with_name(name).open("wb") as file:
                    shutil.copyfileobj(content, file)
    archive.unlink()
