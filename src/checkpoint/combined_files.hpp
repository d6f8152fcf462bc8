#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "tenspect/file.hpp"

namespace tenspect {

/// Gathers the tensors of several files into one `TensorFile`.
class CombinedFiles {
 public:
  explicit CombinedFiles(std::string path);

  /// Puts `prefix` before each name. Throws an `Error` that names both files if one is taken.
  void add(TensorFile part, const std::string& prefix = {});
  /// Whether `add` would throw.
  [[nodiscard]] bool has_name_of(const TensorFile& part, const std::string& prefix) const;

  [[nodiscard]] TensorFile finish() &&;

 private:
  struct NoteUse {
    std::size_t position = 0;
    std::int64_t repeats = 0;
  };

  TensorFile whole_;
  /// By the text after the file's name, so that what many files have in common is said once.
  std::unordered_map<std::string, NoteUse> note_uses_;
};

/// Appends "PATH: NOTE", as a file's own notes have it.
void add_note_to(TensorFile& file, std::string_view note);

/// The first few file names, for a message: "a.txt, b.txt, c.txt, d.txt and 7 more".
[[nodiscard]] std::string file_names_text(std::span<const std::string> paths);

}  // namespace tenspect
