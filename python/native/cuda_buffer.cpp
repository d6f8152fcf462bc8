#include "cuda_buffer.hpp"

#include <array>
#include <string>
#include <utility>

#include "base/fail.hpp"
#include "runtime/shared_library.hpp"

namespace tenspect {
namespace {

/// Calls a function of CUDA's driver API, whose parameters have exactly these types.
template <class... Parameters>
void call_driver(const char* name, Parameters... parameters) {
  static const SharedLibrary driver(std::array<std::string, 1>{"libcuda.so.1"},
                                    "reading a tensor on a GPU", "NVIDIA's driver");
  if (const int status = driver.require<int(Parameters...)>(name)(parameters...); status != 0) {
    const char* reason = nullptr;
    driver.require<int(int, const char**)>("cuGetErrorString")(status, &reason);
    fail(ErrorKind::System, "{} failed: {}", name, reason == nullptr ? "unknown error" : reason);
  }
}

void copy_from_device(int ordinal, std::uintptr_t address, std::span<std::byte> host) {
  // The frameworks all allocate in the device's primary context. It is never released, nor taken
  // off the thread, which is one of ours.
  int device = 0;
  void* context = nullptr;
  call_driver("cuInit", 0U);
  call_driver("cuDeviceGet", &device, ordinal);
  call_driver("cuDevicePrimaryCtxRetain", &context, device);
  call_driver("cuCtxSetCurrent", context);
  call_driver("cuMemcpyDtoH_v2", static_cast<void*>(host.data()),
              static_cast<unsigned long long>(address), host.size());
}

}  // namespace

DeviceBuffer cuda_buffer(int ordinal, std::uintptr_t address, std::int64_t size_bytes,
                         std::shared_ptr<const void> owner) {
  return {size_bytes,
          [ordinal, address, owner = std::move(owner)](
              CopyDirection /*to_host*/, std::int64_t offset_bytes, std::span<std::byte> host) {
            copy_from_device(ordinal, address + offset_bytes, host);
          },
          "cuda:" + std::to_string(ordinal)};
}

}  // namespace tenspect
