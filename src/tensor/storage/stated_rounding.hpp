#pragma once

#include <memory>
#include <optional>
#include <utility>

#include "tensor/storage/elementwise_storage.hpp"

namespace tenspect {

/// Another storage's values, with a rounding of their own and no saved bytes.
class StatedRounding final : public ElementwiseStorage {
 public:
  StatedRounding(std::shared_ptr<const Storage> values, Rounding rounding)
      : ElementwiseStorage(std::move(values)), rounding_(std::move(rounding)) {}

  [[nodiscard]] std::size_t width_bytes() const override { return source().width_bytes(); }
  void gather(const Layout& view, std::byte* out) const override { source().gather(view, out); }
  [[nodiscard]] std::optional<Rounding> rounding() const override { return rounding_; }

 private:
  Rounding rounding_;
};

}  // namespace tenspect
