"""Writes the event file with TensorBoard's own record writer and messages: python make.py"""

from math import inf, nan
from pathlib import Path

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter

HALF_NAN = 0x7E00
FLOAT32_NAN = 0x7FC00000
VALUES = [
    {"tag": "loss", "simple_value": nan},
    {"tag": "loss", "simple_value": nan},
    {"tag": "best", "simple_value": inf},
    {"tag": "fine", "tensor": {"dtype": "DT_FLOAT", "float_val": [1, 2]}},
    {"tag": "count", "tensor": {"dtype": "DT_INT32", "tensor_content": b"\xff" * 4}},
    {"tag": "listed", "tensor": {"dtype": "DT_DOUBLE", "double_val": [1, nan]}},
    {"tag": "half", "tensor": {"dtype": "DT_HALF", "half_val": [1, HALF_NAN]}},
    {"tag": "bytes", "tensor": {"dtype": "DT_FLOAT", "tensor_content": np.float32(nan).tobytes()}},
    {"tag": "torch", "tensor": {"dtype": "DT_BFLOAT16", "half_val": [FLOAT32_NAN]}},
    {"tag": "histogram", "histo": {"min": 1, "sum": nan}},
]

with open(Path(__file__).parent / "events.out.tfevents.1.host", "wb") as file:
    writer = RecordWriter(file)
    writer.write(Event(file_version="brain.Event:2").SerializeToString())
    for step, value in enumerate(VALUES):
        writer.write(Event(step=step, summary={"value": [value]}).SerializeToString())
