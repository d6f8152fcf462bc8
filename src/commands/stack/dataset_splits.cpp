#include "commands/stack/dataset_splits.hpp"

#include <algorithm>
#include <vector>

#include "base/fail.hpp"
#include "base/json_tree.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "formats/text/text_file.hpp"
#include "io/paths.hpp"
#include "io/store.hpp"

namespace tenspect {

void require_one_split(const std::string& path) {
  const Store& store = store_for(path);
  if (!store.is_file(path)) {
    return;
  }
  in_context(path, {}, [&] {
    const JsonTree list =
        parse_json_tree(text_sample(*store.open(path), kMiB), "the list of splits");
    const auto splits = std::ranges::find(list.children, "splits", &JsonTree::key);
    if (splits == list.children.end() || splits->children.size() < 2) {
      return;
    }
    std::vector<std::string> names;
    for (const JsonTree& split : splits->children) {
      names.push_back(split.text);
    }
    fail(ErrorKind::BadUsage,
         "this dataset has the splits {}, which one stack would mix (give the folder of one, such "
         "as {}, or of each that is to be joined)",
         excerpt(joined(names, ", ")), sibling_path(path, names.front()));
  });
}

}  // namespace tenspect
