#pragma once

#include <string>
#include <vector>

#include "io/paths.hpp"
#include "tenspect/file.hpp"

namespace tenspect {

/// The files that a plain folder stands for.
struct FolderFiles {
  /// In natural order.
  std::vector<std::string> paths;
  /// Say what was skipped.
  std::vector<std::string> notes;
  std::vector<Skipped> skipped;
  /// The folder is one model, and `paths` is empty.
  bool is_checkpoint = false;
};

/// Obeys `folder_scope` and `ignored_files`. Throws `Error` if there is no tensor file.
[[nodiscard]] FolderFiles tensor_files_in(const std::string& folder, const OpenOptions& options);

/// The tensor files of a folder that is not a checkpoint, told by extension. Content decides for
/// a .bin among other formats, and where no file has a known extension. With `options.raw`, files
/// of unknown extensions count too. Throws `Error` if there are none.
[[nodiscard]] FolderFiles tensor_files_among(const std::string& folder,
                                             const FolderListing& listing,
                                             const OpenOptions& options);

/// The folder's checkpoint, or else its tensor files under the names `STEM` and `STEM.NAME`.
[[nodiscard]] TensorFile open_folder(const std::string& folder, const OpenOptions& options);

}  // namespace tenspect
