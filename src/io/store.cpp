#include "io/store.hpp"

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <utility>

#include "base/names.hpp"
#include "io/paths.hpp"
#include "io/remote/remote_store.hpp"
#include "tenspect/error.hpp"

namespace tenspect {

std::string Store::resolve(const std::string& key) const {
  return std::filesystem::path(key).lexically_normal().string();
}

SourcePtr Store::open_if_present(const std::string& key) const {
  return is_file(key) ? open(key) : nullptr;
}

bool Store::exists(const std::string& key) const { return stat(key).kind != EntryKind::Missing; }

bool Store::is_file(const std::string& key) const { return stat(key).kind == EntryKind::File; }

bool Store::is_folder(const std::string& key) const { return stat(key).kind == EntryKind::Folder; }

bool Store::is_same_file(const std::string& first, const std::string& second) const {
  const std::string identity = stat(first).identity;
  return !identity.empty() && identity == stat(second).identity;
}

bool stays_beside(const Store& store, const std::string& anchor, const std::string& key) {
  const std::string real = store.resolve(key);
  const std::string home = as_folder(store.resolve(std::string(folder_of(anchor))));
  const std::size_t snapshots = home.rfind("/snapshots/");
  return real.starts_with(home) || as_folder(real) == home ||
         (!anchor.ends_with('/') && folder_of(real) == folder_of(store.resolve(anchor))) ||
         (snapshots != std::string::npos &&
          folder_of(real) == home.substr(0, snapshots) + "/blobs/");
}

void require_beside(const Store& store, const std::string& anchor, const std::string& key) {
  if (!stays_beside(store, anchor, key)) {
    throw Error(
        "this is a link that leads out of the model's folder (put the file itself in its place)",
        key);
  }
}

bool is_url(std::string_view path) {
  const auto end = std::ranges::find_if_not(
                       path, [](unsigned char letter) { return std::isalnum(letter) != 0; }) -
                   path.begin();
  return end > 1 && path.substr(end).starts_with("://");
}

const Store& store_for(std::string_view path) {
  return is_url(path) ? remote_store() : disk_store();
}

void MemoryStore::put(const std::string& key, std::string bytes) {
  files_[resolve(key)] = memory_source(std::move(bytes));
}

SourcePtr MemoryStore::open(const std::string& key) const {
  const auto file = files_.find(resolve(key));
  if (file == files_.end()) {
    throw Error(ErrorKind::NotFound, "cannot open: there is no such file", {}, key);
  }
  return file->second;
}

EntryStatus MemoryStore::stat(const std::string& key) const {
  if (const auto file = files_.find(resolve(key)); file != files_.end()) {
    return {EntryKind::File, file->second->size_bytes(), file->first};
  }
  const std::string prefix = as_folder(resolve(key));
  const auto first = files_.lower_bound(prefix);
  return first != files_.end() && first->first.starts_with(prefix)
             ? EntryStatus{EntryKind::Folder, 0, prefix}
             : EntryStatus{};
}

std::vector<StoreEntry> MemoryStore::list(const std::string& folder) const {
  const std::string prefix = as_folder(resolve(folder));
  std::vector<StoreEntry> entries;
  for (auto file = files_.lower_bound(prefix);
       file != files_.end() && file->first.starts_with(prefix); ++file) {
    const std::string rest = file->first.substr(prefix.size());
    const std::size_t slash = rest.find('/');
    std::string key = as_folder(folder) + rest.substr(0, slash);
    if (entries.empty() || entries.back().key != key) {
      entries.push_back({std::move(key), slash == rest.npos ? EntryKind::File : EntryKind::Folder});
    }
  }
  if (entries.empty()) {
    throw Error(ErrorKind::NotFound, "cannot list the folder: there is none", {}, folder);
  }
  std::sort(entries.begin(), entries.end(),
            [](const auto& left, const auto& right) { return natural_less(left.key, right.key); });
  return entries;
}

}  // namespace tenspect
