#pragma once

#include <optional>
#include <string>
#include <vector>

#include "checkpoint/operand.hpp"

namespace tenspect {

enum class UnpairedTensors : std::uint8_t { Reported, Ignored };

struct PairingOptions {
  /// Each `--rename`, for ACTUAL's names.
  std::vector<std::string> renames;
  /// Sees ACTUAL's names after the renames.
  Selection selection;
  UnpairedTensors unpaired = UnpairedTensors::Reported;
  /// These names come first, and the others follow in natural order.
  std::vector<std::string> order;
  /// Whether files of the format "raw" were given no shape.
  bool is_raw_shapeless = false;
};

/// Each side is under its own file's name for it. At least one is there.
struct TensorPair {
  /// EXPECTED's name, else ACTUAL's after the renames.
  std::string name;
  std::optional<NamedTensors::Entry> expected;
  std::optional<NamedTensors::Entry> actual;
};

struct Pairing {
  /// In the order of the report.
  std::vector<TensorPair> pairs;
  /// One more `--rename`, if the names without a partner differ by a prefix.
  std::optional<std::string> suggested_rename;
  std::vector<std::string> notes;
};

/// Throws `Error` on a bad rename, on an `--only` that matches nothing, or if no tensor is left.
[[nodiscard]] Pairing pair_tensors(const TensorFile& expected, const TensorFile& actual,
                                   const PairingOptions& options);

/// The names in an `--order` file: one a line, blank lines aside.
[[nodiscard]] std::vector<std::string> read_order(const std::string& path);

}  // namespace tenspect
