#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "checkpoint/file_kind.hpp"
#include "checkpoint/weights.hpp"
#include "io/store.hpp"
#include "tenspect/file.hpp"

namespace tenspect {

/// One folder, with each of its files in exactly one list. Each list is in natural order.
struct SurveyedFolder {
  std::string path;
  /// What its tensors' names start with: the subfolders that lead to it, joined by ".".
  std::string prefix;
  Surroundings surroundings = Surroundings::Plain;
  /// The place in the survey of the nearest model, which is this folder or holds it.
  std::optional<std::size_t> model_place;

  /// The preferred form of its weights, or those that tie. Empty if it is no model.
  std::vector<Weights> model;
  /// Sets of shards beside those.
  std::vector<Weights> other_shard_sets;
  /// What a folder of tensor files stands for, so that one which cannot be read is an error.
  std::vector<std::string> tensor_files;
  /// What else may hold tensors. One that cannot be read is skipped.
  std::vector<std::string> other_files;
  std::vector<Skipped> skipped;
  /// The subfolders that stand among those files, since each is one dataset.
  std::set<std::string> zarr_folders;

  /// What the tensors of a file or a subfolder in it are called.
  [[nodiscard]] std::string name_for(const std::string& file) const;
};

/// `folder`, and under `FolderScope::Recursive` all below it, each before its subfolders. Throws
/// `Error` if any cannot be listed whole.
[[nodiscard]] std::vector<SurveyedFolder> survey_folder(const Store& store,
                                                        const std::string& folder,
                                                        const OpenOptions& options);

}  // namespace tenspect
