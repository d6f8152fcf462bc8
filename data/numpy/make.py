"""Writes the NumPy samples with numpy and ml_dtypes: python make.py"""

import os

import ml_dtypes
import numpy as np

os.chdir(os.path.dirname(os.path.abspath(__file__)))
matrix = np.arange(6).reshape(2, 3)

np.save("float32.npy", matrix.astype("<f4"))
np.save("fortran_big_endian.npy", np.asfortranarray(matrix.astype(">f8")))
np.save("bfloat16.npy", np.array([1.5, -2], ml_dtypes.bfloat16))
with open("version2.npy", "wb") as file:
    np.lib.format.write_array(file, matrix.astype("<i2"), version=(2, 0))
with open("version3.npy", "wb") as file:
    np.lib.format.write_array(file, np.array([(1, 2)], [("名", "u1"), ("a\n'b\"", "u1")]), (3, 0))

packed = np.array(
    [(1, "cat", [0.5, 1.5], (-1, 1 + 2j)), (2, "dog", [2.5, 3.5], (-2, 3 - 4j))],
    [("id", "u1"), ("label", "U3"), ("xy", ">f4", (2,)), ("inner", [("n", "<i2"), ("z", ">c8")])],
)
np.save("records.npy", packed)
aligned = np.zeros((2, 3), np.dtype([(("A title", "é"), "u1"), ("x", "<f8")], align=True))
aligned["é"], aligned["x"] = matrix, matrix / 2
np.save("aligned_records.npy", aligned.T)

arrays = {"layer/weight": matrix.astype("f4"), "step": np.int64(7), "empty": np.zeros((0, 3), "?")}
np.savez("stored.npz", **arrays)
np.savez_compressed("deflated.npz", **arrays)
np.savez("no_arrays.npz")
np.savez_compressed(
    "undecodable.npz",
    values=matrix.astype("f4"),
    words=np.array(["a", "bc"]),
    objects=np.array([1, None], object),
    dates=np.array(["2020-01-02"], "M8[D]"),
    long_double=np.zeros(1, np.longdouble),
    float8=np.ones(2, ml_dtypes.float8_e4m3fn),
)

row = np.arange(2, dtype="f4")
np.save("dict.npy", {"w": row, "inner": {"b": row + 1}, "loss": 0.5, "name": "run"})
ragged = np.empty((1, 2), object)
ragged[0, 0], ragged[0, 1] = row, row[:1]
np.savez_compressed("ragged.npz", rows=ragged, plain=row)
