#include "plan/source_files.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "io/paths.hpp"
#include "io/store.hpp"
#include "plan/python/syntax/source.hpp"

namespace tenspect {

std::string read_source_text(const std::string& path) {
  return in_context(path, "", [&] {
    const SourcePtr source = store_for(path).open(path);
    require_within(syntax::kSourceSizeLimit, source->size_bytes());
    return source->read_string(0, source->size_bytes());
  });
}

python::SourceText SourceFiles::read_given(const std::string& path) {
  std::string text = read_source_text(path);
  paths_.push_back(path);
  if (path == "-") {
    return {std::string(kStandardInputName), std::move(text)};
  }
  // Only the folder is resolved: a model cache links each file to a blob that has no neighbours.
  const std::string given(folder_of(path));
  const std::string folder = as_folder(store_for(path).resolve(given.empty() ? "." : given));
  std::string absolute = folder + std::string(file_name_of(path));
  spellings_.emplace_back(folder, given);
  // Files elsewhere in the package are spelled from the same start.
  if (!given.empty() && folder.ends_with("/" + given)) {
    spellings_.emplace_back(folder.substr(0, folder.size() - given.size()), "");
  }
  return {std::move(absolute), std::move(text)};
}

std::optional<std::string> SourceFiles::read_imported(const std::string& path) {
  if (!store_for(path).is_file(path)) {
    return std::nullopt;
  }
  paths_.push_back(path);
  return read_source_text(path);
}

std::string SourceFiles::as_given(std::string text) const {
  const auto found = std::find_if(spellings_.begin(), spellings_.end(),
                                  [&](const auto& each) { return text.starts_with(each.first); });
  return found == spellings_.end() ? text : found->second + text.substr(found->first.size());
}

}  // namespace tenspect
