#include "checkpoint/combined_files.hpp"

#include <algorithm>
#include <iterator>

#include "base/fail.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "io/paths.hpp"
#include "tensor/item_column.hpp"

namespace tenspect {

CombinedFiles::CombinedFiles(std::string path) { whole_.path = std::move(path); }

bool CombinedFiles::has_name_of(const TensorFile& part, const std::string& prefix) const {
  return std::ranges::any_of(part.tensors, [&](const NamedTensors::Entry& entry) {
    return whole_.tensors.get(join_name(prefix, entry.id)) != nullptr;
  });
}

void CombinedFiles::add(TensorFile part, const std::string& prefix) {
  for (const NamedTensors::Entry& entry : part.tensors) {
    std::string name = join_name(prefix, entry.id);
    if (const Tensor* earlier = whole_.tensors.get(name)) {
      throw Error(fmt::format("both {} and {} have a tensor of this name (open one file at a time)",
                              file_name_of(earlier->provenance().file), file_name_of(part.path)),
                  whole_.path, name);
    }
    whole_.tensors.register_tensor(std::move(name), entry.tensor);
  }
  for (const NamedTensors::Entry& entry : part.numbers) {
    std::string name = join_name(prefix, entry.id);
    while (whole_.numbers.get(name) != nullptr) {
      name = join_name(own_name_of(part.path), name);
    }
    whole_.numbers.register_tensor(std::move(name), entry.tensor);
  }
  for (std::shared_ptr<ItemTable>& table : part.tables) {
    table->prefix = join_name(prefix, table->prefix);
    whole_.tables.push_back(std::move(table));
  }
  for (Skipped& skipped : part.skipped) {
    skipped.name = join_name(prefix, skipped.name);
    whole_.skipped.push_back(std::move(skipped));
  }
  std::move(part.files.begin(), part.files.end(), std::back_inserter(whole_.files));
  std::ranges::move(part.related_files, std::back_inserter(whole_.related_files));
  for (std::string& note : part.notes) {
    const auto [use, is_new] =
        note_uses_.try_emplace(note.substr(note.starts_with(part.path) ? part.path.size() : 0),
                               NoteUse{whole_.notes.size(), 0});
    if (is_new) {
      whole_.notes.push_back(std::move(note));
    } else {
      ++use->second.repeats;
    }
  }
}

TensorFile CombinedFiles::finish() && {
  for (const auto& [text, use] : note_uses_) {
    if (use.repeats > 0) {
      whole_.notes[use.position] += " (as in " + count_text(use.repeats, "more file") + ")";
    }
  }
  return std::move(whole_);
}

void add_note_to(TensorFile& file, std::string_view note) {
  file.notes.push_back(fmt::format("{}: {}", file.path, note));
}

std::string file_names_text(std::span<const std::string> paths) {
  constexpr std::size_t kShown = 4;
  std::vector<std::string> names;
  for (const std::string& path : paths.first(std::min(kShown, paths.size()))) {
    names.emplace_back(file_name_of(path));
  }
  const std::int64_t hidden = std::ssize(paths) - std::ssize(names);
  return joined(names, ", ") + (hidden > 0 ? " and " + count_text(hidden) + " more" : "");
}

}  // namespace tenspect
