#pragma once

#include <cstddef>

#include "layout/tiling.hpp"
#include "tensor/storage/storage.hpp"

namespace tenspect {

/// The row-major elements of a lazy result, such as a stack. A subclass says how to fill a box of
/// its shape, and any view is served from that.
class ComputedStorage : public Storage {
 public:
  ComputedStorage(DType dtype, Shape shape);

  [[nodiscard]] std::int64_t element_count() const final { return layout_.element_count(); }
  [[nodiscard]] std::size_t width_bytes() const final { return width_bytes_; }
  void gather(const Layout& view, std::byte* out) const override;
  void prefetch(const Layout& view, ReadPlan& plan) const override;
  [[nodiscard]] Strides access_strides(const Layout& view) const final;

 protected:
  [[nodiscard]] const Shape& shape() const noexcept { return layout_.shape(); }

 private:
  /// Writes the elements of `box`, which is not empty, to `out`: unpacked and row-major.
  virtual void fill(const Box& box, std::byte* out) const = 0;
  /// Adds to `plan` what `fill` would read.
  virtual void prefetch_fill(const Box& /*box*/, ReadPlan& /*plan*/) const {}
  /// For each axis of the shape, how far apart its neighbours lie in what `fill` reads.
  [[nodiscard]] virtual Strides fill_strides() const = 0;

  Layout layout_;
  std::size_t width_bytes_;
};

}  // namespace tenspect
