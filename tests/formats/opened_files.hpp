#pragma once

#include <string>
#include <vector>

#include "base/json_writer.hpp"
#include "base/text.hpp"
#include "support/files.hpp"
#include "support/process.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"

namespace tenspect::test {

// Short ways to say what a file opened into.

[[nodiscard]] inline std::vector<double> values_named(const TensorFile& file,
                                                      const std::string& name) {
  return doubles_of(named(file.tensors, name));
}

/// In the file's order, with spaces between them.
[[nodiscard]] inline std::string names_held_by(const TensorFile& file) {
  return joined(file.tensors.ids(), " ");
}

[[nodiscard]] inline std::string notes_on(const TensorFile& file) {
  return joined(file.notes, "\n");
}

/// The names of the skipped parts, with ":other" after those that do not look like numbers.
[[nodiscard]] inline std::string skipped_in(const TensorFile& file) {
  std::vector<std::string> names;
  for (const Skipped& part : file.skipped) {
    names.push_back((part.name.empty() ? "-" : part.name) +
                    (part.content == SkippedContent::Other ? ":other" : ""));
  }
  return joined(names, " ");
}

/// Compact, in the file's order.
[[nodiscard]] inline std::string metadata_as_json(const TensorFile& file) {
  std::string text;
  JsonWriter([&](std::string_view piece) { text += piece; }).metadata(file.files.at(0).metadata);
  return json_at(text, "");
}

[[nodiscard]] inline std::string refusal_of_path(const std::string& path) {
  return error_of([&] { static_cast<void>(open(path)); });
}

[[nodiscard]] inline std::string refusal_of_bytes(const std::string& path,
                                                  const std::string& bytes) {
  return error_of([&] { static_cast<void>(open_bytes(path, bytes)); });
}

template <class T>
[[nodiscard]] std::string little_endian_bytes(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof(T)};
}

[[nodiscard]] inline std::string repeated_bytes(const std::string& part, std::size_t count) {
  std::string bytes;
  for (std::size_t i = 0; i < count; ++i) {
    bytes += part;
  }
  return bytes;
}

}  // namespace tenspect::test
