#include "commands/diff/boxes.hpp"

#include <algorithm>
#include <numbers>

#include "kernels/decode.hpp"
#include "layout/scalar_text.hpp"
#include "tensor/passes/reading.hpp"

namespace tenspect {

double real_of(const Scalar& value) {
  const auto* const complex = std::get_if<Complex>(&value);
  return complex != nullptr ? complex->real + complex->imag / std::numbers::phi : to_double(value);
}

void decode_reals(const LoadedBox& loaded, std::size_t first, std::span<double> out) {
  if (kind_of(loaded.dtype()) != DTypeKind::Complex) {
    decode(loaded.dtype(), loaded.element(first), out);
    return;
  }
  for (double& value : out) {
    value = real_of(loaded.at(first++));
  }
}

std::vector<double> reals_in(const Tensor& tensor, std::span<const Box> boxes) {
  ReadPlan reads;
  for (const Box& box : boxes) {
    prefetch_box(tensor, box, reads);
  }
  std::vector<double> values;
  for (const Box& box : boxes) {
    const LoadedBox loaded(tensor, box);
    values.resize(values.size() + loaded.size());
    decode_reals(loaded, 0, std::span(values).last(loaded.size()));
  }
  return values;
}

std::vector<double> reals_in(const Tensor& tensor, const Box& box) {
  return reals_in(tensor, std::span(&box, 1));
}

bool is_complex_valued(const Tensor& tensor) {
  return kind_of(tensor.dtype()) == DTypeKind::Complex;
}

bool is_discrete(const Tensor& tensor) {
  return is_integer(tensor.dtype()) || tensor.dtype() == DType::Bool;
}

Box whole_box(const Shape& shape) { return {Index(shape.size(), 0), shape}; }

bool box_holds(const Box& box, const Index& index) {
  for (std::size_t axis = 0; axis < index.size(); ++axis) {
    if (index[axis] < box.start[axis] || index[axis] >= box.start[axis] + box.extent[axis]) {
      return false;
    }
  }
  return true;
}

AxisSplit split_at(const Shape& shape, std::size_t axis) {
  AxisSplit split;
  for (std::size_t other = 0; other < shape.size(); ++other) {
    if (other != axis) {
      (other < axis ? split.outer : split.inner) *= shape[other];
    }
  }
  return split;
}

Box window_around(const Index& index, const Shape& shape, std::int64_t max_elements) {
  Box window = whole_box(shape);
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    const std::int64_t extent = std::min(shape[axis], max_elements);
    window.extent[axis] = extent;
    window.start[axis] =
        std::clamp<std::int64_t>(index[axis] - extent / 2, 0, shape[axis] - extent);
    max_elements /= extent;
  }
  return window;
}

Box window_in_slice(const Index& index, Shape shape, std::size_t axis, std::int64_t max_elements) {
  shape[axis] = 1;
  Box window = window_around(index, shape, max_elements);
  window.start[axis] = index[axis];
  return window;
}

Index centre_of(const Shape& shape) {
  Index centre = shape;
  for (std::int64_t& coordinate : centre) {
    coordinate /= 2;
  }
  return centre;
}

}  // namespace tenspect
