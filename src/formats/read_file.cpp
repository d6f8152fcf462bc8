#include <algorithm>

#include "base/fail.hpp"
#include "formats/foreign_content.hpp"
#include "formats/format.hpp"
#include "formats/readers.hpp"
#include "io/codecs/codec.hpp"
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
  if (by_extension != nullptr && by_extension->recognises(input)) {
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

/// Headerless data may start with any bytes, so there the extension has to agree.
bool is_gzip(const Input& input) {
  return input.head.starts_with("\x1f\x8b\x08") &&
         (is_read_raw(input) ? input.extension.ends_with(".gz") : !is_safetensors(input));
}

Input inflated(const Input& input) {
  Input content = make_input(input.path, decompressed(Codec::Gzip, input.source), input.options);
  content.store = input.store;
  if (content.extension.ends_with(".gz")) {
    content.extension.resize(content.extension.size() - 3);
  }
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
  if (file.tensors.empty() && reader.content == Content::Text) {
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

TensorFile read_file(const Input& input) {
  return in_context(input.path, {}, [&] {
    const std::int64_t size_bytes = input.source->size_bytes();
    return is_gzip(input) ? read_content(inflated(input), size_bytes)
                          : read_content(input, size_bytes);
  });
}

}  // namespace tenspect
