#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "tenspect/file.hpp"

namespace tenspect {

enum class NamePrefix : std::uint8_t { None, FileStem };

/// Gathers the tensors of several files into one `TensorFile`.
class CombinedFiles {
 public:
  CombinedFiles(std::string path, NamePrefix prefix);

  /// Throws an `Error` that names both files if a tensor's name is taken.
  void add(TensorFile part);
  /// Reads each file by itself, in parallel, and adds them in order.
  void add_files(std::span<const std::string> paths, const OpenOptions& options);

  [[nodiscard]] TensorFile finish() &&;

 private:
  struct NoteUse {
    std::size_t position = 0;
    std::int64_t repeats = 0;
  };

  TensorFile whole_;
  NamePrefix prefix_;
  /// By the text after the file's name, so that what many files have in common is said once.
  std::unordered_map<std::string, NoteUse> note_uses_;
};

/// Appends "PATH: NOTE", as a file's own notes have it.
void add_note_to(TensorFile& file, std::string_view note);

/// Those of `paths` that are not among the files of `file`.
[[nodiscard]] std::vector<std::string> not_read_for(const TensorFile& file,
                                                    std::vector<std::string> paths);

/// The first few file names, for a message: "a.txt, b.txt, c.txt, d.txt and 7 more".
[[nodiscard]] std::string file_names_text(std::span<const std::string> paths);

}  // namespace tenspect
