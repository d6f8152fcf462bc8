// The part of CUDA's driver that the module calls. Device 1's memory is the host's.

#include <stddef.h>
#include <string.h>

enum { kSuccess = 0, kInvalidDevice = 101, kInvalidContext = 201 };

static int primary_context;
static _Thread_local void* current_context;
size_t copied_bytes;

int cuInit(unsigned flags) { return (int)flags; }

int cuDeviceGet(int* device, int ordinal) {
  *device = ordinal;
  return ordinal == 1 ? kSuccess : kInvalidDevice;
}

int cuDevicePrimaryCtxRetain(void** context, int device) {
  *context = &primary_context;
  return device == 1 ? kSuccess : kInvalidDevice;
}

int cuCtxSetCurrent(void* context) {
  current_context = context;
  return kSuccess;
}

int cuMemcpyDtoH_v2(void* host, unsigned long long address, size_t size) {
  if (current_context != &primary_context) {
    return kInvalidContext;
  }
  memcpy(host, (const void*)address, size);
  copied_bytes += size;
  return kSuccess;
}

int cuGetErrorString(int status, const char** text) {
  *text = status == kInvalidDevice ? "invalid device ordinal" : NULL;
  return kSuccess;
}
