#include "support/tensors.hpp"

#include <cmath>
#include <numbers>
#include <numeric>
#include <stdexcept>

#include "base/byte_order.hpp"
#include "layout/scalar_text.hpp"
#include "layout/shape.hpp"
#include "tensor/passes/reading.hpp"
#include "tensor/passes/writing.hpp"
#include "tensor/storage/storage.hpp"

namespace tenspect::test {

std::uint64_t Random::bits() {
  // SplitMix64.
  std::uint64_t mixed = state_ += 0x9e3779b97f4a7c15;
  mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
  mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
  return mixed ^ mixed >> 31;
}

std::int64_t Random::between(std::int64_t low, std::int64_t high) {
  return low + static_cast<std::int64_t>(bits() % static_cast<std::uint64_t>(high - low + 1));
}

double Random::uniform() { return static_cast<double>(bits() >> 11) * 0x1p-53; }

double Random::normal() {
  const double radius = std::sqrt(-2 * std::log(1 - uniform()));
  return radius * std::cos(2 * std::numbers::pi * uniform());
}

std::vector<std::size_t> Random::permutation(std::size_t size) {
  std::vector<std::size_t> order(size);
  std::iota(order.begin(), order.end(), std::size_t{0});
  for (std::size_t left = size; left > 1; --left) {
    std::swap(order[left - 1], order[bits() % left]);
  }
  return order;
}

Tensor tensor_of(DType dtype, const Shape& shape, const std::vector<double>& values) {
  std::string packed;
  stream_packed(Tensor::from_values(DType::Float64, shape, values).cast(dtype),
                [&](std::span<const std::byte> bytes) { packed += text_of(bytes); });
  return Tensor::from_bytes(dtype, shape, bytes_of(packed));
}

Tensor arange(DType dtype, const Shape& shape) {
  std::vector<double> values(static_cast<std::size_t>(element_count_of(shape)));
  std::iota(values.begin(), values.end(), 0.0);
  return tensor_of(dtype, shape, values);
}

std::vector<double> doubles_of(const Tensor& tensor) {
  std::vector<double> values;
  for (const Scalar& value : tensor.values()) {
    values.push_back(to_double(value));
  }
  return values;
}

const Tensor& named(const NamedTensors& tensors, std::string_view name) {
  const Tensor* const tensor = tensors.get(std::string(name));
  if (tensor == nullptr) {
    throw std::runtime_error("no tensor is named " + std::string(name));
  }
  return *tensor;
}

std::vector<std::int64_t> positions_of(const Layout& layout) {
  std::vector<std::int64_t> positions(layout.element_count() > 0 ? 1 : 0, layout.offset());
  for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
    std::vector<std::int64_t> finer;
    for (const std::int64_t position : positions) {
      for (std::int64_t i = 0; i < layout.shape()[axis]; ++i) {
        finer.push_back(position + i * layout.strides()[axis]);
      }
    }
    positions = std::move(finer);
  }
  return positions;
}

Layout random_layout(Random& random, const Shape& shape) {
  Strides strides(shape.size());
  std::int64_t step = 1;
  for (const std::size_t axis : random.permutation(shape.size())) {
    step *= random.between(0, 4) == 0 ? 2 : 1;
    strides[axis] = random.between(0, 4) == 0 ? -step : step;
    step *= std::max<std::int64_t>(shape[axis], 1);
    step += random.between(0, 4) == 0 ? 1 : 0;
  }
  const Layout lowest = Layout::strided(shape, strides);
  return {shape, strides, lowest.offset() + random.between(0, 2)};
}

void read_all(const Tensor& tensor, std::byte* out) {
  const Storage& storage = readable_storage(tensor);
  if (tensor.element_count() > 0) {
    storage.gather(tensor.layout(), out);
  }
}

}  // namespace tenspect::test
