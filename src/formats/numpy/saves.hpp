#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "formats/file_index.hpp"
#include "io/codecs/zip_reader.hpp"
#include "tenspect/error.hpp"

namespace tenspect {

/// Names what a file holds that Python may have saved into several times, as by calling `np.save`
/// or `torch.save` in a loop. The first save keeps its names; the second's start with "part2".
class Saves {
 public:
  /// `stem` is empty for a format that names every tensor.
  Saves(FileIndex& index, std::string stem) : index_(index), stem_(std::move(stem)) {}

  [[nodiscard]] FileIndex& index() const noexcept { return index_; }
  /// Begins a save, and returns the prefix of its names.
  [[nodiscard]] std::string begin_save();

  /// An empty name stands for a tensor that is the whole first save. One that is taken is numbered.
  void add(std::string name, TensorDescriptor descriptor);
  void add_numbers(const std::string& name, TensorDescriptor descriptor);
  /// For bytes that belong to no save. `cause` may be empty.
  void skip_bytes(std::int64_t size_bytes, std::string_view cause = {});
  /// For a member that the format has no use for.
  void skip_member(const ZipMember& member, std::string name);

  void finish() &&;

 private:
  FileIndex& index_;
  std::string stem_;
  std::int64_t save_count_ = 0;
  std::int64_t tensor_count_ = 0;
  /// Its name depends on what else the file holds.
  std::optional<TensorDescriptor> bare_;
  /// Only of the names that came more than once.
  std::unordered_map<std::string, std::int64_t> name_counts_;
};

/// For a handler that passes over what it cannot parse: rethrows `error` if the system or a
/// cancellation caused it, and not the content.
void rethrow_unless_of_content(const Error& error);

/// Judges bytes that no reader takes by their start: only pictures and text of words are `Other`.
[[nodiscard]] SkippedContent content_of_unread(const ByteRange& bytes);

}  // namespace tenspect
