// Device tensors on a real API. Any OpenCL platform serves; PoCL needs no GPU.

#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120
#include <CL/opencl.hpp>
#include <fstream>
#include <iostream>

#include "support/files.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"
#include "tenspect/batch_stacker.hpp"
#include "tenspect/compare.hpp"
#include "tenspect/context.hpp"
#include "tenspect/device.hpp"
#include "tenspect/statistics.hpp"

namespace tenspect::test {
namespace {

constexpr std::int64_t kOneMiB = 1 << 20;

DeviceBuffer device_buffer_of(const cl::Buffer& buffer) {
  const auto copy = [buffer](CopyDirection direction, std::int64_t offset_bytes,
                             std::span<std::byte> host) {
    if (direction == CopyDirection::ToHost) {
      cl::enqueueReadBuffer(buffer, CL_TRUE, offset_bytes, host.size(), host.data());
    } else {
      cl::enqueueWriteBuffer(buffer, CL_TRUE, offset_bytes, host.size(), host.data());
    }
  };
  return {static_cast<std::int64_t>(buffer.getInfo<CL_MEM_SIZE>()), copy, "opencl:0"};
}

/// A kernel writes `i % 1000` at each position `i`.
cl::Buffer sawtooth(std::size_t count) {
  static const cl::Program program(
      "kernel void saw(global float* x) { x[get_global_id(0)] = get_global_id(0) % 1000; }", true);
  cl::Buffer buffer(CL_MEM_READ_WRITE, count * sizeof(float));
  cl::KernelFunctor<cl::Buffer>(program, "saw")(cl::EnqueueArgs(cl::NDRange(count)), buffer).wait();
  return buffer;
}

std::int64_t peak_memory_bytes() {
  const std::string status = read_text("/proc/self/status");
  return std::stoll(status.substr(status.find("VmHWM:") + 6)) * 1024;
}

/// How far `work` raises the resident memory, on more threads than most machines have.
std::int64_t added_memory_mib(const char* job, const std::function<void()>& work) {
  std::ofstream("/proc/self/clear_refs") << "5";  // Resets the peak: see proc(5).
  const std::int64_t before_bytes = peak_memory_bytes();
  Context(64).run(work);
  const std::int64_t added_mib = (peak_memory_bytes() - before_bytes) / kOneMiB;
  std::cout << job << " added " << added_mib << " MiB\n";
  return added_mib;
}

}  // namespace

TEST_CASE("a kernel's output is summarised, stacked, saved and loaded", "[opencl]") {
  const Layout layout = Layout::contiguous({3, 1000});
  const Tensor output = Tensor::on_device(DType::Float32, layout, device_buffer_of(sawtooth(3000)));
  CHECK(statistics(output).finite->mean == 499.5);

  const Tensor turned = output.with_layout(layout.permuted({1, 0}));
  TemporaryFolder folder;
  const Tensor batch = BatchStacker::stack({turned, turned}, TensorLocation::Device).tensor;
  const Tensor saved = named(open(folder.save("batch.npy", batch)).tensors, "batch");
  CHECK(std::get<double>(saved.at({1, 999, 2})) == 999);

  const DeviceBuffer loaded = device_buffer_of(sawtooth(6000));
  saved.copy_to(loaded);
  CHECK(compare(batch, Tensor::on_device(DType::Float32, saved.layout(), loaded)).is_equal);
}

TEST_CASE("statistics of a borrowed 256 MiB add under 32 MiB", "[memory]") {
  const std::vector<float> values(64 * kOneMiB, 2);
  const Tensor tensor = Tensor::borrow(DType::Float32, Layout::contiguous({std::ssize(values)}),
                                       std::as_bytes(std::span(values)));
  CHECK(added_memory_mib("statistics", [&] { CHECK(statistics(tensor).finite->mean == 2); }) < 32);
}

TEST_CASE("1 GiB on a device is compared with a file in under 64 MiB more", "[opencl][memory]") {
  const cl::Buffer buffer = sawtooth(256 * kOneMiB);
  const Layout layout =
      GENERATE(Layout::contiguous({16384, 16384}), Layout::column_major({16384, 16384}));
  const Tensor actual = Tensor::on_device(DType::Float32, layout, device_buffer_of(buffer));
  TemporaryFolder folder;
  std::string path;
  CHECK(added_memory_mib("save", [&] { path = folder.save("x.npy", actual); }) < 64);

  const float wrong = -1;
  cl::enqueueWriteBuffer(buffer, CL_TRUE, layout.position_of({9000, 7}) * 4, 4, &wrong);
  Comparison result;
  const auto compare_with_file = [&] { result = compare(named(open(path).tensors, "x"), actual); };
  CHECK(added_memory_mib("compare", compare_with_file) < 64);
  CHECK(result.mismatches == 1);
  CHECK(result.first_mismatch == Index{9000, 7});
}

}  // namespace tenspect::test
