#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "tensor/storage/storage.hpp"

namespace tenspect {

/// Each element comes from the one at the same place in another storage, so it is read as that is.
class ElementwiseStorage : public Storage {
 public:
  explicit ElementwiseStorage(std::shared_ptr<const Storage> source) : source_(std::move(source)) {}

  [[nodiscard]] std::int64_t element_count() const final { return source_->element_count(); }
  void prefetch(const Layout& view, ReadPlan& plan) const final { source_->prefetch(view, plan); }
  [[nodiscard]] Strides access_strides(const Layout& view) const final {
    return source_->access_strides(view);
  }
  [[nodiscard]] std::optional<ChunkGrid> chunk_grid(const Layout& view) const final {
    return source_->chunk_grid(view);
  }
  [[nodiscard]] Access access() const final { return source_->access(); }
  [[nodiscard]] std::string unreadable_reason() const final { return source_->unreadable_reason(); }

 protected:
  [[nodiscard]] const Storage& source() const noexcept { return *source_; }

 private:
  std::shared_ptr<const Storage> source_;
};

}  // namespace tenspect
