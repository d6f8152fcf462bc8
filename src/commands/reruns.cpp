#include "commands/reruns.hpp"

#include <vector>

#include "io/paths.hpp"
#include "io/store.hpp"
#include "io/url.hpp"
#include "layout/dtype_table.hpp"
#include "tensor/passes/reading.hpp"

namespace tenspect {

std::unordered_set<std::string> identities_in(const std::string& folder, FolderScope scope) {
  const Store& store = store_for(folder);
  std::unordered_set<std::string> identities;
  for (std::vector<std::string> folders{folder}; !folders.empty();) {
    const std::vector<StoreEntry> entries = store.list(folders.back());
    folders.pop_back();
    for (const StoreEntry& entry : entries) {
      // Folders count too, so that a loop of links ends.
      if (!file_name_of(entry.key).starts_with('.') &&
          identities.insert(store.stat(entry.key).identity).second &&
          entry.kind == EntryKind::Folder && scope == FolderScope::Recursive) {
        folders.push_back(entry.key);
      }
    }
  }
  return identities;
}

std::optional<TensorFile> open_if_readable(const std::string& path, const OpenOptions& options) {
  try {
    return open(path, options);
  } catch (const Error& error) {
    if (is_interruption(error)) {
      throw;
    }
    return std::nullopt;
  }
}

bool is_written_from(const Tensor& written, const Tensor& source) {
  if (written.shape() != source.shape() || written.element_count() == 0) {
    return written.shape() == source.shape();
  }
  try {
    const Tensor expected = source.cast(written.dtype());
    const auto is_equal_on = [&](const Box& box) {
      std::vector<std::byte> left(box.element_count() * unpacked_width(written.dtype()));
      std::vector<std::byte> right(left.size());
      read_box(written, box, left.data());
      read_box(expected, box, right.data());
      return left == right;
    };
    // One element rules out most candidates.
    bool is_equal = is_equal_on({Index(written.rank(), 0), Shape(written.rank(), 1)});
    const Pass pass = plan_pass(written, expected);
    for (std::int64_t tile = 0; is_equal && tile < pass.tiling.size(); ++tile) {
      is_equal = is_equal_on(pass.tiling[tile]);
    }
    return is_equal;
  } catch (const Error& error) {
    if (is_interruption(error)) {
      throw;
    }
    return false;
  }
}

void refuse_to_replace_input(const std::string& path) {
  throw Error(ErrorKind::BadUsage,
              "the output would replace this input, which does not look like the result of an "
              "earlier run (write to another file)",
              {}, path);
}

}  // namespace tenspect
