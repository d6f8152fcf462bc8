#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tenspect/container.hpp"

namespace tenspect {

/// One run of saved bytes, and the tensors that read it.
struct StorageUse {
  /// Counts up in the order in which the tensors are listed.
  std::int64_t id = 0;
  std::int64_t size_bytes = 0;
  /// The bytes that no tensor reads.
  std::int64_t unused_bytes = 0;
  /// False where the views are too intricate to trace; `unused_bytes` is then a lower bound.
  bool is_unused_exact = true;
  /// These two are empty where a single tensor reads all of it, which needs no explaining.
  std::string file;
  std::vector<std::string> names;

  [[nodiscard]] bool is_shared() const { return names.size() > 1 && size_bytes > 0; }
};

/// Groups tensors by storage, from their headers alone. Ranges that overlap are one storage.
class StorageMap {
 public:
  explicit StorageMap(const NamedTensors& tensors, std::int64_t first_id = 0);

  /// For one of the tensors, or a view of it. Null if it is `NotInit`.
  [[nodiscard]] std::shared_ptr<const StorageUse> of(const Tensor& tensor) const;
  /// In order of id.
  [[nodiscard]] const std::vector<std::shared_ptr<const StorageUse>>& all() const { return uses_; }

 private:
  std::vector<std::shared_ptr<const StorageUse>> uses_;
  /// The address of each storage and its place in `uses_`, sorted.
  std::vector<std::pair<std::uintptr_t, std::size_t>> places_;
};

}  // namespace tenspect
