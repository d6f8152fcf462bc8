#include "io/zip_store.hpp"

#include <algorithm>

#include "base/names.hpp"
#include "io/paths.hpp"
#include "tenspect/error.hpp"

namespace tenspect {

ZipStore::ZipStore(const std::vector<ZipMember>& members) {
  for (const ZipMember& member : members) {
    members_.insert_or_assign(member.name.substr(member.name.starts_with("./") ? 2 : 0), member);
  }
}

SourcePtr ZipStore::open(const std::string& key) const {
  const auto found = members_.find(key);
  if (found == members_.end()) {
    throw Error(ErrorKind::NotFound, "the zip file has no such member", {}, key);
  }
  return source_of(found->second);
}

EntryStatus ZipStore::stat(const std::string& key) const {
  if (const auto found = members_.find(key); found != members_.end()) {
    return {EntryKind::File, found->second.size_bytes, key};
  }
  const std::string prefix = key.empty() ? key : as_folder(key);
  const auto first = members_.lower_bound(prefix);
  const bool is_folder = first != members_.end() && first->first.starts_with(prefix);
  return is_folder ? EntryStatus{EntryKind::Folder, 0, "/" + prefix} : EntryStatus{};
}

std::vector<StoreEntry> ZipStore::list(const std::string& folder) const {
  const std::string prefix = folder.empty() ? folder : as_folder(folder);
  std::vector<StoreEntry> entries;
  for (auto next = members_.lower_bound(prefix);
       next != members_.end() && next->first.starts_with(prefix);) {
    const std::size_t slash = next->first.find('/', prefix.size());
    const bool is_file = slash == std::string::npos;
    entries.push_back(
        {next->first.substr(0, slash), is_file ? EntryKind::File : EntryKind::Folder});
    // '0' follows '/', so this passes all that a folder holds.
    next = is_file ? std::next(next) : members_.lower_bound(entries.back().key + '0');
  }
  std::ranges::sort(entries, natural_less, &StoreEntry::key);
  return entries;
}

void ZipStore::prefetch(const std::string& key, std::int64_t size_bytes, ReadPlan& plan) const {
  if (const auto found = members_.find(key); found != members_.end()) {
    found->second.saved.prefetch(0, size_bytes, plan);
  }
}

}  // namespace tenspect
