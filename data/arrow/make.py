"""Writes the Arrow samples with pyarrow and datasets: python make.py"""

import datetime
import os
import shutil

import datasets
import numpy as np
import pyarrow as pa
from pyarrow import feather, ipc

os.chdir(os.path.dirname(os.path.abspath(__file__)))


def write_stream(path, batches, **options):
    with ipc.new_stream(path, batches[0].schema, options=ipc.IpcWriteOptions(**options)) as writer:
        for batch in batches:
            writer.write_batch(batch)


def batch(**columns):
    return pa.RecordBatch.from_pydict(columns)


# A file with a footer, in two batches and under Feather's default compression, LZ4.
turned = pa.fixed_shape_tensor(pa.int8(), [1, 2, 3], permutation=[2, 0, 1])
storage = pa.FixedSizeListArray.from_arrays(pa.array(np.arange(18, dtype="i1")), 6)
shapes = {
    "flag": [True, False, True],
    "half": np.array([0.5, 1, -2], "f2"),
    "ids": pa.array([[1, 2], [], [3]], pa.large_list(pa.uint16())),
    "box": pa.array([[], [[1, 2], [3, 4]], [[5], [6, 7]]], pa.list_(pa.list_(pa.int8()))),
    "cube": pa.ExtensionArray.from_storage(turned, storage),
    "who": [{"age": 3, "name": "a"}, {"age": 4, "name": None}, {"age": 5, "name": "c"}],
}
feather.write_feather(pa.table(shapes), "shapes.feather", chunksize=2)

# A stream under zstd, whose dictionary grows in its second batch, where the nulls are.
gaps = [
    batch(
        day=[datetime.date(2020, 1, 1)] * 2,
        note=pa.array(["short", "longer than a view"], pa.string_view()),
        count=pa.array(count, pa.int32()),
        kind=pa.DictionaryArray.from_arrays(pa.array(indices, pa.int8()), kinds),
        pair=pa.array(pair, pa.list_(pa.float32())),
    )
    for count, indices, kinds, pair in [
        ([1, 2], [0, 0], [7], [[1, 2], [3, 4]]),
        ([None, 4], [1, 0], [7, 9], [[5, None], None]),
    ]
]
write_stream("gaps.arrow", gaps, compression="zstd", emit_dictionary_deltas=True)

# More rows than are listed one by one.
rows = 50_001
ids = pa.array([[1, 2]] + [[]] * (rows - 2) + [[3]], pa.list_(pa.int8()))
write_stream("long.arrow", [batch(ids=ids, label=np.ones(rows, "i1"))], compression="zstd")

# As a tokeniser leaves a dataset, in two shards.
lengths = [3, 8, 2, 7, 8, 3]
tokens = {
    "text": [" ".join("w" * length) for length in lengths],
    "input_ids": [[101, *range(2000, 1998 + length), 102] for length in lengths],
    "attention_mask": [[1] * length for length in lengths],
}
shutil.rmtree("tokens", ignore_errors=True)
datasets.Dataset.from_dict(tokens).save_to_disk("tokens", num_shards=2)
