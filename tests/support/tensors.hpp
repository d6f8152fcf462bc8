#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tenspect/container.hpp"
#include "tenspect/tensor.hpp"

namespace tenspect::test {

/// Seeded, and the same on every platform.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  [[nodiscard]] std::uint64_t bits();
  /// From `low` to `high`, both included.
  [[nodiscard]] std::int64_t between(std::int64_t low, std::int64_t high);
  /// From 0 up to 1.
  [[nodiscard]] double uniform();
  [[nodiscard]] double normal();
  [[nodiscard]] std::vector<std::size_t> permutation(std::size_t size);

 private:
  std::uint64_t state_;
};

/// A row-major tensor in memory that holds `values`, rounded to `dtype`.
[[nodiscard]] Tensor tensor_of(DType dtype, const Shape& shape, const std::vector<double>& values);
/// 0, 1, 2, ...
[[nodiscard]] Tensor arange(DType dtype, const Shape& shape);

/// The values in row-major order, as float64.
[[nodiscard]] std::vector<double> doubles_of(const Tensor& tensor);
/// Throws if there is no such tensor.
[[nodiscard]] const Tensor& named(const NamedTensors& tensors, std::string_view name);

/// The storage position of each element, in row-major order.
[[nodiscard]] std::vector<std::int64_t> positions_of(const Layout& layout);
/// A layout of `shape` with its axes in any order, and sometimes gaps and negative strides.
[[nodiscard]] Layout random_layout(Random& random, const Shape& shape);

/// The unpacked elements, row-major, in one request to the storage.
void read_all(const Tensor& tensor, std::byte* out);

}  // namespace tenspect::test
