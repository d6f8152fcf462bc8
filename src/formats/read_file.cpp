#include <algorithm>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "formats/format.hpp"
#include "formats/readers.hpp"
#include "io/inflate.hpp"
#include "io/paths.hpp"

namespace tenspect {
namespace {

constexpr std::int64_t kHeadBytes = 512;
constexpr std::string_view kRawAdvice = "for headerless data add --raw DTYPE[:SHAPE]";

/// PyTorch's extension, but anybody's for headerless data.
bool is_generic_binary(const Input& input) { return input.extension == ".bin"; }

/// Names the files that a failed download leaves under a model's name.
void reject_download_leftovers(const Input& input) {
  if (input.head.empty()) {
    fail("the file is empty");
  }
  std::string_view text = input.head;
  text.remove_prefix(text.starts_with("\xef\xbb\xbf") ? 3 : 0);
  const std::string start = lower_case(trimmed(text).substr(0, 48));
  if (start.starts_with("version https://git-lfs")) {
    fail("this is a Git LFS pointer, not the file itself (run git lfs pull)");
  }
  for (const std::string_view tag :
       {"<!doctype html", "<html", "<head", "<body", "<!--", "<?xml"}) {
    if (start.starts_with(tag)) {
      fail("this is an {} page, not a tensor file (an error or login page from a download?)",
           tag == "<?xml" ? "XML or HTML" : "HTML");
    }
  }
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
  if (by_extension == nullptr || is_generic_binary(input)) {
    fail("the content is in no known format ({})", kRawAdvice);
  }
  return *by_extension;
}

bool is_gzip(const Input& input) {
  return input.head.starts_with("\x1f\x8b\x08") && !is_safetensors(input);
}

Input inflated(const Input& input) {
  Input content = make_input(input.path, gunzipped(input.source), input.options);
  if (content.extension.ends_with(".gz")) {
    content.extension.resize(content.extension.size() - 3);
  }
  return content;
}

TensorFile read_known_format(const Input& input, std::int64_t size_bytes) {
  reject_download_leftovers(input);
  const Reader& reader = reader_of(input);
  FileIndex index(input.path, std::string(reader.name), size_bytes);
  reader.read(input, index);
  return std::move(index).finish();
}

}  // namespace

Input make_input(std::string path, SourcePtr source, OpenOptions options) {
  std::string head = source->read_string(0, std::min(source->size_bytes(), kHeadBytes));
  std::string extension = extension_of(path);
  return {std::move(path), std::move(extension), std::move(source), std::move(head),
          std::move(options)};
}

TensorFile read_file(const Input& input) {
  return in_context(input.path, {}, [&] {
    const std::int64_t size_bytes = input.source->size_bytes();
    if (input.options.raw &&
        (is_generic_binary(input) || reader_for_extension(input.extension) == nullptr)) {
      FileIndex index(input.path, "raw", size_bytes);
      read_raw(input, *input.options.raw, index);
      return std::move(index).finish();
    }
    return is_gzip(input) ? read_known_format(inflated(input), size_bytes)
                          : read_known_format(input, size_bytes);
  });
}

}  // namespace tenspect
