#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/limits.hpp"
#include "formats/pytorch/pickle.hpp"
#include "tenspect/metadata.hpp"

namespace tenspect {

/// Two budgets, so that a long history of losses does not crowd out the epoch beside it.
struct MetadataSpending {
  std::int64_t scalars = 0;
  std::int64_t containers = 0;
};

/// Flattens the parts of a pickle that hold no tensor. Tensors stay usable whatever lies beside
/// them, so past a limit it leaves values out instead of throwing.
class PickleMetadata {
 public:
  PickleMetadata(const Pickle& pickle, MetadataSpending& spent)
      : is_open_(pickle.value_count()), spent_(spent) {}

  void add(const std::string& key, PickleValue value);

  /// The limit that made it leave values out, or null.
  [[nodiscard]] const Limit* passed_limit() const noexcept { return passed_limit_; }
  [[nodiscard]] Metadata take() && { return std::move(entries_); }

 private:
  void add_container(const std::string& key, PickleValue value, std::int64_t depth);
  [[nodiscard]] bool add_flat_list(const std::string& key, PickleList items);
  [[nodiscard]] bool spend(std::int64_t& spent, std::int64_t cost);

  Metadata entries_;
  /// By id: whether the walk is inside a value, where meeting it again is a cycle.
  std::vector<bool> is_open_;
  MetadataSpending& spent_;
  const Limit* passed_limit_ = nullptr;
};

}  // namespace tenspect
