#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "io/source.hpp"
#include "tensor/storage/saved_storage.hpp"
#include "tenspect/file.hpp"

namespace tenspect {

inline constexpr std::string_view kStringsReason = "strings have no numeric values";

/// What a header says about one tensor.
struct TensorDescriptor {
  DType dtype = DType::Opaque;
  /// In elements of `dtype`, from the start of `bytes`.
  Layout layout;
  /// The whole storage, which the layout may use only part of. Without a source and without an
  /// `unreadable_reason`, the tensor is `NotInit`.
  ByteRange bytes;
  Encoding encoding;
  /// In place of `bytes`, for values that need a decoder of the format's own.
  std::shared_ptr<const Storage> storage;
  TensorLocation location = TensorLocation::Host;
  /// These three are as in `Provenance`.
  std::string device;
  std::string dtype_name;
  DTypeBasis dtype_basis = DTypeBasis::Stated;
  /// Set to list a tensor whose values cannot be decoded.
  std::string unreadable_reason;
  /// Set by a reader that has bounded the work of `storage` itself, as compressed chunks need.
  bool is_work_bounded = false;
};

/// Collects what a reader finds in one file, and is the one place that validates it.
class FileIndex {
 public:
  FileIndex(const std::string& path, std::string format, std::int64_t size_bytes);

  /// Throws an `Error` that names the tensor if its bytes are outside their source, its layout is
  /// outside its bytes, its name is taken, or a limit is passed.
  void add(std::string name, TensorDescriptor descriptor);
  /// For the only tensor of a file that stores no names.
  void add_unnamed(TensorDescriptor descriptor);
  [[nodiscard]] bool has(const std::string& name) const;
  /// Those added so far, for a reader that computes others from them.
  [[nodiscard]] NamedTensors& tensors() { return file_.tensors; }

  /// As `add` and `has`, for `TensorFile::numbers`.
  void add_numbers(std::string name, TensorDescriptor descriptor);
  [[nodiscard]] bool has_numbers(const std::string& name) const;

  /// For a file that holds only values of this one's tensors, so that no output replaces it.
  void add_data_file(FileInfo file);
  void add_metadata(std::string key, MetadataValue value);
  /// Repeating a note has no effect.
  void add_note(std::string note);
  /// For each part that becomes neither a tensor nor metadata. See `Skipped`.
  void skip(std::string name, std::string reason, SkippedContent content);
  /// See `TensorFile::item_count`.
  void set_item_count(std::size_t count);
  void set_graph(GraphSignature graph);
  /// See `TensorFile::tables`.
  void add_table(std::shared_ptr<ItemTable> table);
  /// For a reader that serves several formats.
  void set_format(std::string format);

  [[nodiscard]] TensorFile finish() &&;

 private:
  void add_to(NamedTensors& tensors, std::string name, TensorDescriptor descriptor);
  [[nodiscard]] StorageHandle storage_for(TensorDescriptor& descriptor);
  [[nodiscard]] bool is_within_work_limit(const TensorDescriptor& descriptor);

  TensorFile file_;
  /// The last one made, which the next tensor can usually share.
  std::shared_ptr<const Provenance> provenance_;
  /// Sources count towards `source_bytes_` only once the file's own size no longer suffices.
  std::vector<SourcePtr> uncounted_sources_;
  std::unordered_set<const Source*> sources_;
  double source_bytes_ = 0;
  double declared_bytes_ = 0;
};

}  // namespace tenspect
