"""Run by test_dlpack.py in a process of its own, beside the library that mock_cuda.c makes."""

import ctypes

import numpy as np
import pytest
import tenspect

DLPACK_CUDA = 2
driver = ctypes.CDLL("./libcuda.so.1")
copied_bytes = ctypes.c_size_t.in_dll(driver, "copied_bytes")
ctypes.pythonapi.PyCapsule_GetPointer.restype = ctypes.c_void_p


class OnDevice:
    """An array whose capsule says that it lies on a GPU."""

    def __init__(self, array, ordinal):
        self.array, self.ordinal = array, ordinal

    def __dlpack_device__(self):
        return DLPACK_CUDA, self.ordinal

    def __dlpack__(self, *, stream, max_version):
        assert stream == 1
        capsule = self.array.__dlpack__()
        tensor = ctypes.pythonapi.PyCapsule_GetPointer(ctypes.py_object(capsule), b"dltensor")
        # In a DLTensor, the device follows the pointer to the data.
        (ctypes.c_int32 * 2).from_address(tensor + 8)[:] = self.__dlpack_device__()
        return capsule


values = np.arange(3 << 20, dtype=np.float32).reshape(1024, -1)[::-1, 5:].T
[listed] = tenspect.inspect({"x": OnDevice(values, 1)}).json["tensors"]
assert (listed["location"], listed["device"]) == ("device", "cuda:1")

copied_bytes.value = 0
tenspect.assert_close(OnDevice(values, 1), values, check_device=False)
assert copied_bytes.value >= values.nbytes
assert not tenspect.diff(OnDevice(values, 1), values + 1)
with pytest.raises(AssertionError, match="device is cuda:1, and cpu was expected"):
    tenspect.assert_close(OnDevice(values, 1), values)
with pytest.raises(OSError, match="invalid device ordinal"):
    tenspect.save("x.npy", OnDevice(values, 5))
