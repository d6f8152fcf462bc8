#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "io/source.hpp"

namespace tenspect {

enum class EntryKind : std::uint8_t {
  /// Nothing, or a link that leads to nothing.
  Missing,
  File,
  Folder,
  /// A pipe, a socket or a device.
  Special,
};

struct EntryStatus {
  EntryKind kind = EntryKind::Missing;
  std::int64_t size_bytes = 0;
  /// Equal for every key of one file, by any link or spelling. Empty if it is missing.
  std::string identity;
};

struct StoreEntry {
  /// The folder's key, a "/" and the entry's name.
  std::string key;
  EntryKind kind = EntryKind::Missing;
  bool is_link = false;
};

/// Files under keys such as "model/config.json". Every member is safe from any thread, follows
/// links, and throws an `Error` that names the key.
class Store {
 public:
  Store() = default;
  Store(const Store&) = delete;
  Store(Store&&) = delete;
  Store& operator=(const Store&) = delete;
  Store& operator=(Store&&) = delete;
  virtual ~Store() = default;

  /// The source may outlive the store. Its reads fail once the file has changed.
  [[nodiscard]] virtual SourcePtr open(const std::string& key) const = 0;
  /// Does not throw for a key that leads nowhere, but may if a server cannot say.
  [[nodiscard]] virtual EntryStatus stat(const std::string& key) const = 0;
  /// Every entry, hidden ones too, in natural order. Throws rather than give a part of them.
  [[nodiscard]] virtual std::vector<StoreEntry> list(const std::string& folder) const = 0;
  /// False for a folder on a web server that shows no index, where `list` throws `Unsupported`.
  [[nodiscard]] virtual bool can_list(const std::string& /*folder*/) const { return true; }
  /// Adds to `plan` that `key`, which need not exist, will be opened and about `size_bytes` read
  /// from its start. A small remote file then takes one request for `stat`, `open` and its reads.
  virtual void prefetch(const std::string& /*key*/, std::int64_t /*size_bytes*/,
                        ReadPlan& /*plan*/) const {}
  /// The one spelling of `key` that passes through no link. Its last parts need not exist.
  [[nodiscard]] virtual std::string resolve(const std::string& key) const;

  /// Null unless `key` is a file. Remotely it takes one request, and never asks for a folder.
  [[nodiscard]] virtual SourcePtr open_if_present(const std::string& key) const;

  [[nodiscard]] bool exists(const std::string& key) const;
  [[nodiscard]] bool is_file(const std::string& key) const;
  [[nodiscard]] bool is_folder(const std::string& key) const;
  /// Whether both exist and are one file.
  [[nodiscard]] bool is_same_file(const std::string& first, const std::string& second) const;
};

/// Whether `key` is really in the folder of `anchor`, or below it, wherever links lead. It may also
/// lie where `anchor` itself leads, or among the blobs of the Hugging Face cache that it is in.
[[nodiscard]] bool stays_beside(const Store& store, const std::string& anchor,
                                const std::string& key);
/// Throws `Error` unless it does: a link in a downloaded model must not lead to other files.
void require_beside(const Store& store, const std::string& anchor, const std::string& key);

/// The file system, where "-" is standard input.
[[nodiscard]] const Store& disk_store();

/// Whether `path` starts as a URL does, with a scheme and "://".
[[nodiscard]] bool is_url(std::string_view path);

/// The store in which `path`, as a user typed it, is a key. It lasts as long as the process.
[[nodiscard]] const Store& store_for(std::string_view path);

/// Files in memory. A folder exists while a file is in it.
class MemoryStore final : public Store {
 public:
  /// Not safe beside other calls.
  void put(const std::string& key, std::string bytes);

  [[nodiscard]] SourcePtr open(const std::string& key) const override;
  [[nodiscard]] EntryStatus stat(const std::string& key) const override;
  [[nodiscard]] std::vector<StoreEntry> list(const std::string& folder) const override;

 private:
  std::map<std::string, SourcePtr> files_;
};

}  // namespace tenspect
