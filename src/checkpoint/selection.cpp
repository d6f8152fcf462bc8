#include "tenspect/selection.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "base/glob_index.hpp"
#include "base/names.hpp"
#include "checkpoint/operand.hpp"
#include "io/paths.hpp"

namespace tenspect {
namespace {

/// A part called "opt" may be a tensor "opt" or hold "opt.step"; one without a name may hold any.
bool may_pick_from(const std::string& glob, const Skipped& part, const TensorFile& file) {
  if (file.tensors.get(glob) != nullptr) {
    return glob == part.name;
  }
  return picks_name(glob, part.name) ||
         glob_may_match_after(glob, part.name.empty() ? "" : part.name + ".");
}

/// A skipped file also answers to its name with the extension, as in "*.h5".
bool leaves_out_whole(const std::string& glob, const Skipped& part) {
  if (part.name.empty()) {
    return false;
  }
  const bool is_whole_file = part.name.ends_with(stem_of(part.path));
  return picks_name(glob, part.name) ||
         (glob.ends_with('*') && glob_matches(glob, part.name + ".")) ||
         (is_whole_file && picks_name(glob, part.name + extension_of(part.path)));
}

}  // namespace

bool Selection::keeps(const std::string& name) const {
  const auto picks = [&](const std::string& glob) { return picks_name(glob, name); };
  return (only.empty() || std::any_of(only.begin(), only.end(), picks)) &&
         std::none_of(exclude.begin(), exclude.end(), picks);
}

std::vector<Skipped> Selection::skipped_in(const TensorFile& file) const {
  std::vector<Skipped> kept = file.skipped;
  std::erase_if(kept, [&](const Skipped& part) {
    const auto may_pick = [&](const std::string& glob) { return may_pick_from(glob, part, file); };
    const auto leaves_out = [&](const std::string& glob) { return leaves_out_whole(glob, part); };
    return (!only.empty() && std::none_of(only.begin(), only.end(), may_pick)) ||
           std::any_of(exclude.begin(), exclude.end(), leaves_out);
  });
  return kept;
}

void Selection::require_matches(const std::vector<std::string>& names,
                                const std::string& path) const {
  const std::vector<std::vector<std::size_t>> matches = match_globs(only, names);
  for (std::size_t i = 0; i < only.size(); ++i) {
    if (matches[i].empty() && std::ranges::find(names, only[i]) == names.end()) {
      throw no_match_error(only[i], names, path);
    }
  }
}

void Selection::require_matches(std::span<const TensorFile> files) const {
  if (!only.empty()) {
    require_matches(ids_in(files), files.size() == 1 ? files[0].path : "");
  }
}

}  // namespace tenspect
