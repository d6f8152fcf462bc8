#pragma once

#include <string>
#include <vector>

#include "io/store.hpp"
#include "tenspect/file.hpp"

namespace tenspect {

/// The files that a plain folder stands for.
struct FolderFiles {
  /// In natural order, and each folder's before those of its subfolders.
  std::vector<std::string> paths;
  /// Say what was skipped.
  std::vector<std::string> notes;
  std::vector<Skipped> skipped;
  /// The folder is one model, and `paths` is empty.
  bool is_checkpoint = false;
};

// Both obey `folder_scope` and `ignored_files`, and throw `Error` if there is no tensor file.

/// For a caller that opens each file by itself. A subfolder that is a model counts as one file.
[[nodiscard]] FolderFiles tensor_files_in(const std::string& folder, const OpenOptions& options);

/// A model's tensors keep their names. Other files give `STEM` or `STEM.NAME`.
[[nodiscard]] TensorFile open_folder(const Store& store, const std::string& folder,
                                     const OpenOptions& options);

}  // namespace tenspect
