// cuda_buffer FILE: loads each tensor of a file into GPU memory, and compares it there with the
// file. Neither step holds a whole tensor on the host.

#include <cuda_runtime_api.h>

#include <iostream>
#include <memory>
#include <stdexcept>
#include <tenspect/device.hpp>
#include <tenspect/diff.hpp>
#include <tenspect/file.hpp>

namespace {

void require(cudaError_t status) {
  if (status != cudaSuccess) {
    throw std::runtime_error(cudaGetErrorString(status));
  }
}

/// The copy function owns the memory, so it is freed with the last tensor that uses it.
tenspect::DeviceBuffer allocate(std::int64_t size_bytes) {
  void* address = nullptr;
  require(cudaMalloc(&address, size_bytes));
  const std::shared_ptr<std::byte> memory(static_cast<std::byte*>(address), cudaFree);
  const auto copy = [memory](tenspect::CopyDirection direction, std::int64_t offset_bytes,
                             std::span<std::byte> host) {
    std::byte* const device = memory.get() + offset_bytes;
    require(direction == tenspect::CopyDirection::ToHost
                ? cudaMemcpy(host.data(), device, host.size(), cudaMemcpyDeviceToHost)
                : cudaMemcpy(device, host.data(), host.size(), cudaMemcpyHostToDevice));
  };
  return {size_bytes, copy, "cuda:0"};
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 2) {
    throw std::runtime_error("usage: cuda_buffer FILE");
  }
  const tenspect::TensorFile file = tenspect::open(arguments[1]);
  tenspect::NamedTensors on_gpu;
  for (const auto& [name, tensor] : file.tensors) {
    const tenspect::DeviceBuffer buffer = allocate(tensor.size_bytes());
    tensor.copy_to(buffer);
    const auto layout = tenspect::Layout::contiguous(tensor.shape());
    on_gpu.register_tensor(name, tenspect::Tensor::on_device(tensor.dtype(), layout, buffer));
  }
  const tenspect::DiffResult result = tenspect::diff(file, on_gpu);
  std::cout << result;
  return result.passes() ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
