#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/limits.hpp"
#include "formats/pytorch/pickle.hpp"
#include "tenspect/metadata.hpp"

namespace tenspect {

/// A value, or 16 bytes of a key or of text, counts one.
inline constexpr Limit kPickleMetadataLimit{"metadata values in a pickle", 500'000};

/// A number, text, a class, a path or a device, as Python would print it; empty for the rest.
[[nodiscard]] std::optional<std::string> pickled_scalar_text(PickleValue value);

/// Flattens the parts of a pickle that hold no tensor. Tensors stay usable whatever lies beside
/// them, so past a limit it leaves values out instead of throwing.
class PickleMetadata {
 public:
  explicit PickleMetadata(const Pickle& pickle) : is_open_(pickle.value_count()) {}

  /// Returns the cost of a scalar, which is always kept and so is the caller's to limit; else 0.
  std::int64_t add(const std::string& key, PickleValue value);

  /// The limit that made it leave values out, or null.
  [[nodiscard]] const Limit* passed_limit() const noexcept { return passed_limit_; }
  [[nodiscard]] Metadata take() && { return std::move(entries_); }

 private:
  void add_container(const std::string& key, PickleValue value, std::int64_t depth);
  [[nodiscard]] bool add_flat_list(const std::string& key, PickleList items);
  [[nodiscard]] bool spend(std::int64_t cost);

  Metadata entries_;
  /// By id: whether the walk is inside a value, where meeting it again is a cycle.
  std::vector<bool> is_open_;
  std::int64_t spent_ = 0;
  const Limit* passed_limit_ = nullptr;
};

}  // namespace tenspect
