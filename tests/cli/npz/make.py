"""Writes the archives in this folder with NumPy, for test_npz.c."""

import zipfile
from pathlib import Path
from unittest import mock

import numpy as np

HERE = Path(__file__).parent
LEFT = np.array([[1, 2], [3, 4]], np.float32)
RIGHT = np.asfortranarray(np.array([[10, 20], [30, 40]], ">f8"))


def save(name: str, arrays: dict[str, np.ndarray], *, deflate: bool = False) -> None:
    write = np.savez_compressed if deflate else np.savez
    write(HERE / name, allow_pickle=True, **arrays)


BOTH = {"größe": RIGHT, "/encoder/x:0": LEFT}
save("stored.npz", BOTH)
save("deflated.npz", BOTH, deflate=True)
# The records that it otherwise writes only past 2 GiB.
with mock.patch.object(zipfile, "ZIP64_LIMIT", 8):
    save("zip64.npz", BOTH, deflate=True)
save("misspelt.npz", {"/encoder/x:1": LEFT})
save("objects.npz", {"größe": np.array([None])})
save("empty.npz", {})
np.savez(HERE / "unnamed.npz", LEFT)
