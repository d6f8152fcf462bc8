#include "commands/diff/boxes.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/fail.hpp"
#include "kernels/decode.hpp"
#include "layout/dtype_table.hpp"
#include "layout/scalar_text.hpp"
#include "tensor/passes/reading.hpp"

namespace tenspect {

double blend_of(const Scalar& value) {
  const auto* const complex = std::get_if<Complex>(&value);
  return complex != nullptr ? complex->real + complex->imag / std::numbers::phi : to_double(value);
}

LoadedBox::LoadedBox(const Tensor& tensor, const Box& box)
    : dtype_(tensor.dtype()),
      size_(static_cast<std::size_t>(box.element_count())),
      elements_(size_ * unpacked_width(dtype_)) {
  in_context(tensor.provenance().file, {}, [&] { read_box(tensor, box, elements_.data()); });
}

const std::byte* LoadedBox::element(std::size_t position) const {
  return elements_.data() + position * unpacked_width(dtype_);
}

Scalar LoadedBox::at(std::size_t position) const {
  return decode_scalar(dtype_, element(position));
}

void LoadedBox::blend(std::size_t first, std::span<double> out) const {
  if (kind_of(dtype_) != DTypeKind::Complex) {
    decode(dtype_, element(first), out);
    return;
  }
  for (double& value : out) {
    value = blend_of(at(first++));
  }
}

std::vector<double> LoadedBox::blends() const {
  std::vector<double> values(size_);
  blend(0, values);
  return values;
}

Box whole_box(const Shape& shape) { return {Index(shape.size(), 0), shape}; }

Tensor part_of(const Tensor& tensor, const Box& box) {
  return tensor.with_layout(restricted(tensor.layout(), box));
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

Index centre_of(const Shape& shape) {
  Index centre = shape;
  for (std::int64_t& coordinate : centre) {
    coordinate /= 2;
  }
  return centre;
}

std::vector<Box> sample_boxes(const Shape& shape) {
  constexpr std::int64_t kRuns = 8;
  constexpr std::int64_t kRunElements = 256;
  const Tiling tiling = row_major_tiling(shape, kRunElements);
  const std::int64_t count = std::min(kRuns, tiling.size());
  std::vector<Box> boxes;
  for (std::int64_t i = 0; i < count; ++i) {
    // Even steps would meet the same columns in every row.
    const double jitter = std::fmod(static_cast<double>(i + 1) * std::numbers::phi, 1.0);
    const std::int64_t step = tiling.size() / count;
    boxes.push_back(
        tiling[i * step + static_cast<std::int64_t>(jitter * static_cast<double>(step))]);
  }
  return boxes;
}

}  // namespace tenspect
