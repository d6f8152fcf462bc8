#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/store.hpp"
#include "tenspect/file.hpp"

namespace tenspect {

// What the entries of a folder hold. Names decide where they can, since opening each of many files
// twice is slow. docs/formats/checkpoints.md lists the rules.

/// Labelled values, as in "layer 0 mean=0.5 std=nan", reach this share of numbers. Prose does not.
inline constexpr double kDataShareOfNumbers = 0.25;

/// The reason for which a log is skipped.
inline constexpr std::string_view kLogReason = "a log";

enum class FileKind : std::uint8_t {
  /// Has the extension of a binary format that is read.
  Binary,
  /// Has the extension of a text format that is read.
  Text,
  /// Has no format's extension, and yet a binary format's content.
  UnlabelledBinary,
  /// Has no format's extension, and is text with many numbers.
  UnlabelledText,
  /// May hold numbers, and cannot be read.
  Unreadable,
  /// A config, a tokenizer, a picture, prose.
  Companion,
};

struct FileVerdict {
  FileKind kind = FileKind::Binary;
  /// Why it is skipped, for the last two kinds.
  std::string reason;
};

/// More names are known to be settings and logs among a model's files than elsewhere.
enum class Surroundings : std::uint8_t { Plain, Model };

[[nodiscard]] bool has_binary_tensor_extension(const std::string& path);

/// Why an entry's name alone shows that it holds no tensors; empty if it does not.
[[nodiscard]] std::string companion_reason(const StoreEntry& entry, Surroundings surroundings);

/// Whether a file that is named as a log or a config holds little but numbers, as a program's
/// redirected output and OpenCV's matrices in YAML do.
[[nodiscard]] bool is_dump_in_disguise(const Store& store, const StoreEntry& entry);

/// For an entry that is no folder, and no companion by its name.
[[nodiscard]] FileVerdict classify_file(const Store& store, const StoreEntry& entry,
                                        const OpenOptions& options);

/// Why a folder with these entries is one dataset that cannot be read, such as a SavedModel;
/// empty if it is not.
[[nodiscard]] std::string foreign_folder_reason(const std::vector<StoreEntry>& entries);

/// The share of numbers among the words at the start of a file; empty if it is not text.
[[nodiscard]] std::optional<double> share_of_numbers(const Store& store, const std::string& key);

}  // namespace tenspect
