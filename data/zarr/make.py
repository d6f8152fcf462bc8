"""Writes the Zarr fixtures. Needs zarr 3.

Each array holds 0, 1, 2, ... unless its test says otherwise.
"""

import zipfile
from pathlib import Path

import numcodecs
import numpy as np
import zarr
from zarr import codecs

here = Path(__file__).parent
GRID = np.arange(35).reshape(5, 7)
DOTS = {"name": "default", "separator": "."}

zarr.create_array(
    here / "sharded.zarr",
    data=GRID.astype("i2"),
    chunks=(2, 4),
    shards=(4, 8),
    filters=codecs.TransposeCodec(order=(1, 0)),
    chunk_key_encoding=DOTS,
    attributes={"unit": "m"},
    overwrite=True,
)
zarr.create_array(
    here / "filtered.zarr",
    data=GRID.astype(">f4"),
    chunks=(5, 4),
    order="F",
    filters=[numcodecs.FixedScaleOffset(1, 2, ">f4", "i2"), numcodecs.Delta("i2")],
    compressors=numcodecs.Blosc(),
    zarr_format=2,
    overwrite=True,
)


def save_zip(name, files):
    with zipfile.ZipFile(here / name, "w") as archive:
        for key, value in sorted(files.items()):
            archive.writestr(zipfile.ZipInfo(key), value.to_bytes())


def kinds(version, arrays):
    files = {}
    group = zarr.create_group(files, zarr_format=version, attributes={"run": {"epoch": 3}})
    for name, options in arrays.items():
        options = {"dtype": "i4", "chunks": (4, 4)} | options
        group.create_array(f"same/{name}", shape=GRID.shape, **options)[:] = GRID
    group.create_array("holes", shape=(6,), dtype="f4", chunks=(2,), fill_value=np.inf)[2:4] = 1
    group.create_array("scalar", data=np.array(5))
    return files


version_2 = {
    codec.codec_id: {"compressors": codec, "chunks": GRID.shape}
    for codec in (numcodecs.Zlib(), numcodecs.BZ2(), numcodecs.LZMA(preset=0), numcodecs.LZ4())
} | {
    "plain": {"compressors": None, "chunk_key_encoding": {"name": "v2", "separator": "/"}},
    "sums": {"filters": [numcodecs.Shuffle(4), numcodecs.CRC32(), numcodecs.Adler32()]},
    "cast": {"dtype": "f8", "filters": [numcodecs.AsType("f2", "f8")]},
}
inner = codecs.ShardingCodec(chunk_shape=(1, 2), index_location="start")
version_3 = {
    "big": {"dtype": "c8", "serializer": codecs.BytesCodec(endian="big")},
    "checked": {"compressors": [codecs.GzipCodec(), codecs.Crc32cCodec()]},
    "nested": {
        "serializer": codecs.ShardingCodec(chunk_shape=(2, 2), codecs=[inner]),
        "compressors": None,
    },
    "whole_shards": {"serializer": inner, "filters": codecs.TransposeCodec(order=(1, 0))},
}
save_zip("kinds_2.zip", kinds(2, version_2))
save_zip("kinds_3.zip", kinds(3, version_3))
