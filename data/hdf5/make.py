"""Writes the HDF5 fixtures. Needs h5py, hdf5plugin and ml_dtypes.

Each dataset holds 0, 1, 2, ... unless its test says otherwise.
"""

import io
import zipfile
from pathlib import Path

import h5py
import hdf5plugin
import ml_dtypes
import numpy as np

here = Path(__file__).parent
GRID = np.arange(35).reshape(5, 7)
COMPACT = {"libver": ("v110", "v110"), "meta_block_size": 1}


def add(file, name, dtype="f4", values=GRID, **options):
    return file.create_dataset(name, data=values.astype(dtype), **options)


# The first version of the format has no checksums, so damage reaches all of the library's parsers.
with h5py.File(here / "classic.h5", "w") as file:
    add(file, "grid", chunks=(4, 4), compression="gzip", shuffle=True).attrs["unit"] = np.bytes_(
        "m"
    )

with h5py.File(here / "filters.h5", "w", **COMPACT) as file:
    for name, options in {
        "lzf": {"compression": "lzf", "fletcher32": True},
        "lz4": hdf5plugin.LZ4(nbytes=200),
        "bitshuffle": hdf5plugin.Bitshuffle(),
    }.items():
        add(file, name, "i8", chunks=GRID.shape, **options)

with h5py.File(here / "kinds.h5", "w", userblock_size=512, **COMPACT) as file:
    for name in ("i1", "u2", ">i4", "u8", "f2", ">f8", "c8"):
        add(file, f"same/{np.dtype(name).name}", name)
    add(file, "same/enum", h5py.enum_dtype({"none": 0, "last": 34}, "i2"))
    add(file, "same/many_chunks", ">i2", chunks=(1, 1), maxshape=(None, None))
    for name, options in {
        "szip": {"compression": "szip"},
        "scale_offset": {"scaleoffset": 0},
        "zstd": hdf5plugin.Zstd(),
        "blosc": hdf5plugin.Blosc(),
        "bzip2": hdf5plugin.BZip2(),
    }.items():
        add(file, f"same/{name}", "i4", chunks=(4, 6), **options)
    settings = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    settings.set_layout(h5py.h5d.COMPACT)
    add(file, "same/compact", dcpl=settings)
    file["same/bfloat16"] = GRID.astype(ml_dtypes.bfloat16)
    file["same/bfloat16"].attrs["dtype"] = "bfloat16"
    records = np.zeros(GRID.shape, [("a", "u1"), ("b", ">f8")])
    records["a"] = records["b"] = GRID
    file.create_dataset("same/records", data=records, chunks=(2, 3), compression="gzip")
    layout = h5py.VirtualLayout(GRID.shape, "i1")
    layout[:] = h5py.VirtualSource(file["same/int8"])
    file.create_virtual_dataset("same/virtual", layout)
    file["same/soft"] = h5py.SoftLink("/same/int8")
    file["same/top"] = file["/"]

    file["flags"] = [True, False]
    file.create_dataset("holes", (6,), "f4", chunks=(2,), fillvalue=7)[2:4] = 1
    file.create_dataset("unwritten", (2,), "i4", fillvalue=3)
    file.create_dataset("long", data=np.arange(200, dtype="u1"), chunks=(2,))
    file["text"] = "words"
    add(file, "zfp", chunks=GRID.shape, **hdf5plugin.Zfp(reversible=True))
    file.create_dataset("vast", (10**6, 10**6), "f4", chunks=(1000, 1000))
    file.attrs.update(epoch=3, best=True, rates=[0.5, 0.25], title="run")

    file["out/link"] = h5py.ExternalLink("classic.h5", "/grid")
    raw = file.create_dataset("out/raw", (8,), "u1", external=[("make.py", 0, 8)])
    layout = h5py.VirtualLayout((8,), "u1")
    layout[:] = h5py.VirtualSource(raw)
    file.create_virtual_dataset("out/virtual_of_raw", layout)
    layout = h5py.VirtualLayout(GRID.shape, "f4")
    layout[:] = h5py.VirtualSource("classic.h5", "grid", shape=GRID.shape)
    file.create_virtual_dataset("out/virtual", layout)

with h5py.File(here / "attributes.h5", "w", **COMPACT) as file:
    ragged = np.array([np.zeros(1), np.array([1, np.nan])], h5py.vlen_dtype("f8"))
    record = np.array((1, [2, np.nan]), [("step", "i1"), ("losses", ">f4", 2)])
    file.attrs.update(_FillValue=np.nan, loss=np.nan, ragged=ragged, record=record)
    file.attrs["wave"] = np.complex64(1 + 2j)

weights = io.BytesIO()
with h5py.File(weights, "w", **COMPACT) as file:
    add(file, "dense/0", values=GRID[0])
with zipfile.ZipFile(here / "model.keras", "w") as archive:
    archive.writestr(zipfile.ZipInfo("config.json"), "{}")
    archive.writestr(zipfile.ZipInfo("model.weights.h5"), weights.getvalue())
