#pragma once

#include <cstddef>

#include "base/fail.hpp"
#include "kernels/decode.hpp"
#include "layout/dtype_table.hpp"
#include "layout/tiling.hpp"
#include "runtime/scratch.hpp"
#include "tensor/passes/reading.hpp"
#include "tenspect/tensor.hpp"

namespace tenspect {

/// The unpacked elements of one box of a tensor, in memory. An `Error` from reading names the file.
class LoadedBox {
 public:
  LoadedBox(const Tensor& tensor, const Box& box)
      : dtype_(tensor.dtype()),
        size_(static_cast<std::size_t>(box.element_count())),
        elements_(size_ * unpacked_width(dtype_)) {
    in_context(tensor.provenance().file, {}, [&] { read_box(tensor, box, elements_.data()); });
  }

  [[nodiscard]] DType dtype() const noexcept { return dtype_; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] const std::byte* element(std::size_t position) const {
    return elements_.data() + position * unpacked_width(dtype_);
  }
  [[nodiscard]] Scalar at(std::size_t position) const {
    return decode_scalar(dtype_, element(position));
  }

 private:
  DType dtype_;
  std::size_t size_;
  Scratch elements_;
};

}  // namespace tenspect
