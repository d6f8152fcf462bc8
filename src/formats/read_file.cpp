#include "formats/read_file.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "formats/foreign_content.hpp"
#include "formats/readers.hpp"
#include "formats/text/text_file.hpp"
#include "io/codecs/utf16.hpp"
#include "io/paths.hpp"

namespace tenspect {
namespace {

std::string head_of(const Source& source) {
  return source.read_string(0, std::min(source.size_bytes(), kHeadBytes));
}

/// PyTorch's extension, but anybody's for headerless data.
bool is_generic_binary(const Input& input) { return input.extension == ".bin"; }

bool is_read_raw(const Input& input) {
  return input.options.raw &&
         (is_generic_binary(input) || reader_for_extension(input.extension) == nullptr);
}

const Reader& reader_of(const Input& input) {
  const Reader* const by_extension = reader_for_extension(input.extension);
  // A print is mostly numbers too.
  if (by_extension != nullptr && by_extension->recognises(input) &&
      !(by_extension->recognises == is_delimited && is_print(input))) {
    return *by_extension;
  }
  for (const Reader& reader : readers()) {
    // Any text with a digit in it looks a little like a table.
    const bool is_far_fetched = by_extension != nullptr && reader.recognises == is_delimited;
    if (!is_far_fetched && reader.recognises(input)) {
      return reader;
    }
  }
  reject_foreign_format(input);
  reject_short_message(input);
  if (by_extension == nullptr || is_generic_binary(input)) {
    fail(ErrorKind::Unsupported, Hint{"for headerless data add {}", {{"raw", "DTYPE[:SHAPE]"}}},
         "the content is in no known format");
  }
  return *by_extension;
}

Input inflated(Codec codec, const Input& input) {
  Input content = make_input(input.path, decompressed(codec, input.source), input.options);
  content.store = input.store;
  content.extension = without_compression(input.extension);
  return content;
}

TensorFile read_content(const Input& content, std::int64_t size_bytes) {
  if (is_read_raw(content)) {
    FileIndex index(content.path, "raw", size_bytes);
    read_raw(content, *content.options.raw, index);
    return std::move(index).finish();
  }
  const Input input = with_text_in_utf8(content);
  reject_download_leftover(input);
  const Reader& reader = reader_of(input);
  FileIndex index(input.path, std::string(reader.name), size_bytes);
  reader.read(input, index);
  TensorFile file = std::move(index).finish();
  if (file.tensors.empty() && file.tables.empty() && reader.content == Content::Text) {
    reject_short_message(input);
  }
  return file;
}

}  // namespace

Input make_input(std::string path, SourcePtr source, OpenOptions options) {
  std::string head = head_of(*source);
  std::string extension = extension_of(path);
  return {std::move(path), std::move(extension), std::move(source), std::move(head),
          std::move(options)};
}

Input open_input(const Store& store, const std::string& key, OpenOptions options) {
  Input input = make_input(key, store.open(key), std::move(options));
  input.store = &store;
  return input;
}

Input with_text_in_utf8(Input input) {
  // A safetensors file starts with a length, which may look like a byte-order mark.
  if (is_utf16(input.head) && !is_safetensors(input)) {
    input.source = as_utf8(input.source);
    input.head = head_of(*input.source);
  }
  return input;
}

std::optional<Codec> compression_of(const Input& input) {
  const std::optional<Codec> codec = stream_codec_of(input.head);
  if (!codec || without_compression(input.extension) != input.extension) {
    return codec;
  }
  // Headerless data may start with any bytes, a safetensors file with any length, and a table with
  // "x^2", which is zlib's signature.
  return is_read_raw(input) || is_safetensors(input) || !has_binary_bytes(input.head) ? std::nullopt
                                                                                      : codec;
}

TensorFile read_file(const Input& input) {
  return in_context(input.path, {}, [&] {
    const std::int64_t size_bytes = input.source->size_bytes();
    const std::optional<Codec> codec = compression_of(input);
    return read_content(codec ? inflated(*codec, input) : input, size_bytes);
  });
}

}  // namespace tenspect
