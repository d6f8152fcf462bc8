"""Writes the pasted prints with torch, libtorch and numpy: python make.py"""

import contextlib
import ctypes
import os

import numpy as np
import torch

os.chdir(os.path.dirname(os.path.abspath(__file__)))


def write_with_libtorch(tensor, path):
    """Calls what `std::cout << tensor` does. A C++ tensor is a pointer to its implementation."""
    library = ctypes.CDLL(os.path.join(os.path.dirname(torch.__file__), "lib", "libtorch_cpu.so"))
    cout = ctypes.c_char.in_dll(library, "_ZSt4cout")
    with open(path, "w") as file:
        saved = os.dup(1)
        os.dup2(file.fileno(), 1)
        library._ZN2at5printERSoRKNS_6TensorEl(
            ctypes.byref(cout), ctypes.byref(ctypes.c_void_p(tensor._cdata)), ctypes.c_long(80)
        )
        library.fflush(None)
        os.dup2(saved, 1)


torch.manual_seed(0)
x = torch.randn(2, 3)
np.save("exact.npy", x.numpy())
with open("torch.txt", "w") as file, contextlib.redirect_stdout(file):
    print(torch.nn.Parameter(x))

# Two slices with factors of their own, each too wide for one line.
wide = torch.randn(2, 2, 11) * torch.tensor([0.01, 1]).view(2, 1, 1)
np.save("wide.npy", wide.numpy())
write_with_libtorch(wide, "libtorch.txt")
