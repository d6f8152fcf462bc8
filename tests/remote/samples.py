"""Large files for the remote tests, written without any library."""

import json
import pickle
import random
import struct
import zipfile
from pathlib import Path


def floats(count: int, seed: int) -> bytes:
    """Float32 from 0.5 up to 2."""
    values = bytearray(random.Random(seed).randbytes(4 * count))
    values[3::4] = b"\x3f" * count
    return bytes(values)


def safetensors(shapes: dict[str, tuple[int, int]], seed: int = 0) -> bytes:
    header = {}
    parts = []
    end = 0
    for number, (name, shape) in enumerate(shapes.items()):
        parts.append(floats(shape[0] * shape[1], seed + number))
        start, end = end, end + len(parts[-1])
        header[name] = {"dtype": "F32", "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    return b"".join([struct.pack("<Q", len(text)), text, *parts])


def _text(word: str) -> bytes:
    return b"X" + struct.pack("<I", len(word)) + word.encode()


def _numbers(*values: int) -> bytes:
    return b"".join(b"J" + struct.pack("<i", value) for value in values)


def _state_dict(shapes: dict[str, tuple[int, int]]) -> bytes:
    code = b"\x80\x02}("
    for number, (name, (rows, columns)) in enumerate(shapes.items()):
        storage = _text("storage") + b"ctorch\nFloatStorage\n" + _text(str(number)) + _text("cpu")
        code += _text(name) + b"ctorch._utils\n_rebuild_tensor_v2\n(("
        code += storage + _numbers(rows * columns) + b"tQ" + _numbers(0)
        code += b"(" + _numbers(rows, columns) + b"t(" + _numbers(columns, 1) + b"t"
        code += b"\x89ccollections\nOrderedDict\n)RtR"
    return code + b"u."


def legacy_pt(shapes: dict[str, tuple[int, int]]) -> bytes:
    """As before PyTorch 1.6: pickles in a row, then each storage after its length."""
    parts = [
        pickle.dumps(value, 2) for value in (0x1950A86A20F9469CFC6C, 1001, {"little_endian": True})
    ]
    parts += [_state_dict(shapes), pickle.dumps([str(key) for key in range(len(shapes))], 2)]
    for number, (rows, columns) in enumerate(shapes.values()):
        parts += [struct.pack("<q", rows * columns), floats(rows * columns, number)]
    return b"".join(parts)


def write_pt(path: Path, shapes: dict[str, tuple[int, int]]) -> None:
    """As torch.save lays it out: a pickle, then each storage aligned by an extra field."""
    with open(path, "wb") as file, zipfile.ZipFile(file, "w") as archive:

        def add(name: str, content: bytes) -> None:
            member = zipfile.ZipInfo(f"model/{name}")
            padding = -(file.tell() + 34 + len(member.filename)) % 64
            member.extra = b"FB" + struct.pack("<H", padding) + b"Z" * padding
            archive.writestr(member, content)

        add("data.pkl", _state_dict(shapes))
        add("byteorder", b"little")
        for number, (rows, columns) in enumerate(shapes.values()):
            add(f"data/{number}", floats(rows * columns, number))
        add("version", b"3\n")
