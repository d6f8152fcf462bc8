#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "formats/file_index.hpp"
#include "io/output_file.hpp"
#include "io/source.hpp"
#include "io/store.hpp"
#include "tenspect/file.hpp"

namespace tenspect {

inline constexpr std::int64_t kHeadBytes = 512;

/// A file about to be read.
struct Input {
  /// As it was given.
  std::string path;
  /// As `extension_of` gives it.
  std::string extension;
  SourcePtr source;
  /// The first `kHeadBytes`, or all of a shorter file.
  std::string head;
  OpenOptions options;
  /// Where `path` is a key, and the files that this one names are. Null for bytes from elsewhere.
  const Store* store = nullptr;
};

[[nodiscard]] Input open_input(const Store& store, const std::string& key,
                               OpenOptions options = {});
[[nodiscard]] Input make_input(std::string path, SourcePtr source, OpenOptions options = {});
/// Converts text in UTF-16, and leaves anything else as it is.
[[nodiscard]] Input with_text_in_utf8(Input input);

enum class Content : std::uint8_t { Binary, Text };

/// One row of the table of readers.
struct Reader {
  std::string_view name;
  /// Separated by spaces. They decide where no reader recognises the content.
  std::string_view extensions;
  Content content;
  /// Whether the content shows this format. Never throws on bad content.
  bool (*recognises)(const Input&);
  /// Throws `Error` on bad input; the caller adds the file's name.
  void (*read)(const Input&, FileIndex&);
};

enum class Capacity : std::uint8_t { OneTensor, ManyTensors };
enum class MetadataRoom : std::uint8_t { None, Any };

/// One row of the table of writers.
struct Writer {
  std::string_view extension;
  Capacity capacity;
  MetadataRoom metadata_room;
  /// Whether the format has a name for a dtype. `save` checks it before calling `write`.
  bool (*holds)(DType);
  void (*write)(OutputFile&, const NamedTensors&, const Metadata&);
};

/// In the order in which they are asked to recognise a file.
[[nodiscard]] std::span<const Reader> readers();
/// Null if no format has this extension.
[[nodiscard]] const Reader* reader_for_extension(std::string_view extension);
/// Throws `Error` if the extension of `path` names no format that can be written.
[[nodiscard]] const Writer& writer_for(const std::string& path);

/// Reads one file by itself, whatever its format; it follows no shard index.
[[nodiscard]] TensorFile read_file(const Input& input);

/// Throws the `Error` that `save` would, without writing: for a dry run, or before many files.
void require_writable(const std::string& path, const NamedTensors& tensors);

}  // namespace tenspect
