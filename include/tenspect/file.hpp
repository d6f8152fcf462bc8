#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "tenspect/container.hpp"
#include "tenspect/metadata.hpp"

namespace tenspect {

/// Many items' tensors, held field by field. Opaque to users.
struct ItemTable;

/// How to read a file that has no header.
struct RawFormat {
  DType dtype = DType::UInt8;
  /// One extent may be -1. Without a shape the file is one vector.
  std::optional<Shape> shape;
  std::int64_t offset_bytes = 0;
  std::endian byte_order = std::endian::little;
};

/// What a JSON list of lists means.
enum class JsonLists : std::uint8_t {
  OneTensor,
  /// Each inner list is one item, `[input, target]`.
  Pairs,
};

/// What a folder stands for.
enum class FolderScope : std::uint8_t {
  /// Its model, or else the tensor files directly in it.
  Top,
  /// Every tensor file below it, a trainer's state included. Subfolders join the name with ".".
  Recursive,
};

/// How closely a folder's logs, and second copies of its model, are read before they are skipped.
enum class Scrutiny : std::uint8_t {
  Usual,
  /// In full. A copy with a NaN or an infinity of its own is opened, and a log's first NaN becomes
  /// a plain number.
  FindNonFinite,
  /// For a comparison. A copy is skipped only if every value is the model's.
  CompareCopies,
};

struct TensorFile;

/// How the items of JSON Lines and of Arrow are given.
enum class ItemForm : std::uint8_t {
  /// Each field of each item is among the named tensors.
  Named,
  /// Most are in `TensorFile::tables`, at a few bytes each. `stack` and `check` ask for this.
  Tabled,
};

struct OpenOptions {
  /// Applies to standard input and to every file without a known format's extension.
  std::optional<RawFormat> raw;
  JsonLists json_lists = JsonLists::OneTensor;
  FolderScope folder_scope = FolderScope::Top;
  /// Files that no folder stands for, by any spelling, such as the output of an earlier run.
  std::vector<std::string> ignored_files;
  /// Gives each quantised weight, with its scales, zeros and indices, as one float32 tensor under
  /// the unquantised model's name and shape. `open` throws on a scheme that it cannot be sure of.
  bool dequantize = false;
  ItemForm item_form = ItemForm::Named;
  Scrutiny scrutiny = Scrutiny::Usual;
  /// Gives the tensors that a path stands for in place of a file's, or null. Called from any
  /// thread.
  std::function<const TensorFile*(const std::string& path)> stand_in{};
};

enum class FileRole : std::uint8_t {
  /// It makes sense by itself.
  Whole,
  /// One of the files of a sharded checkpoint.
  Shard,
  /// Bare values that another file describes, as ONNX's external data.
  Data,
};

/// A number, a symbol such as "batch_size", or `std::monostate` for any extent.
using GraphExtent = std::variant<std::monostate, std::int64_t, std::string>;

/// An input or an output of a model's graph.
struct GraphValue {
  std::string name;
  DType dtype = DType::Opaque;
  /// `name_of(dtype)`, or else what it is, such as "string" or "sequence". Empty if not stated.
  std::string dtype_name;
  /// Empty if not even the rank is stated.
  std::optional<std::vector<GraphExtent>> shape;
  /// An input that may be left out: it has an initializer as its default, or an optional type.
  bool is_optional = false;
};

struct GraphSignature {
  std::vector<GraphValue> inputs;
  std::vector<GraphValue> outputs;
};

/// One file on disk.
struct FileInfo {
  std::string path;
  /// "npy", "safetensors", "pytorch", ...
  std::string format;
  std::int64_t size_bytes = 0;
  /// How many tensors the file holds, selected or not.
  std::size_t tensor_count = 0;
  Metadata metadata;
  /// Whether it also holds something that was passed over, such as a second array in a .npy.
  bool has_unread_content = false;
  FileRole role = FileRole::Whole;
  /// Set for an ONNX model.
  std::optional<GraphSignature> graph{};
};

enum class Naming : std::uint8_t {
  /// The file stores its tensors' names.
  Stored,
  /// The file holds one unnamed tensor, which takes the file's stem.
  FromStem,
};

enum class SkippedContent : std::uint8_t {
  /// It looks like numbers, so `check` and `diff` do not pass over it.
  Numbers,
  /// A config, a tokenizer, a picture, or another copy of the same model.
  Other,
};

/// A file, a folder or a part of a file that was not read.
struct Skipped {
  std::string path;
  /// The name that it would have as a tensor, and that its own tensors would start with; empty if
  /// it has none.
  std::string name;
  std::string reason;
  SkippedContent content = SkippedContent::Numbers;
};

/// What `check` and `diff` do about skipped parts that look like numbers.
enum class UnreadNumbers : std::uint8_t { PreventPass, Allowed };

/// A file, a sharded checkpoint or a folder, opened as one set of tensors.
struct TensorFile {
  /// As it was given.
  std::string path;
  /// Every file that was read; `Provenance::file` says which one holds a tensor.
  std::vector<FileInfo> files;
  /// In the order in which the files list them.
  NamedTensors tensors;
  Naming naming = Naming::Stored;
  /// Set for a JSON list of objects, JSON Lines and Arrow. Item `i` is the tensor named `i`, or
  /// those named `i.FIELD`.
  std::optional<std::size_t> item_count;
  /// What a person should know about how it was read.
  std::vector<std::string> notes;
  /// All that is neither a tensor nor metadata.
  std::vector<Skipped> skipped;
  /// Plain numbers among the tensors, such as a loss or a learning rate, named as tensors are: a
  /// scalar for one, a vector for a list. They are not listed, but `check` and `diff` read them.
  NamedTensors numbers;
  /// Files that are not among `files` and yet belong to one: a shard index, or the other shards of
  /// a shard that was opened alone.
  std::vector<std::string> related_files;
  /// With `ItemForm::Tabled`, the items' tensors that `tensors` does not list.
  std::vector<std::shared_ptr<ItemTable>> tables;
};

/// Opens a file, a folder, or "-" for standard input. Reads headers only where the format allows;
/// values are read later, and fail if the file has changed by then. Throws `Error` on bad input.
[[nodiscard]] TensorFile open(const std::string& path, const OpenOptions& options = {});

/// Writes `tensors` row-major in the format that the extension names: .npy, .npz, .safetensors,
/// .json or .bin. Metadata is kept where the format has room for it.
/// The file appears whole or not at all. Throws `Error` if the format cannot hold the tensors.
void save(const std::string& path, const NamedTensors& tensors, const Metadata& metadata = {});

}  // namespace tenspect
