#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "io/remote/http_file.hpp"
#include "io/store.hpp"

namespace tenspect {

struct ListedEntry {
  /// As it stands in a key.
  std::string name;
  EntryKind kind = EntryKind::File;
  FileVersion version;
  /// The name of its content in the Hub's cache.
  std::string blob;
};

struct ListingPage {
  enum class Folder : std::uint8_t {
    Absent,
    Listed,
    /// As by a web server's index, which may leave out hidden files.
    ListedForPeople,
    /// It is there, but the server does not say what is in it.
    Unlisted,
  };

  Folder folder = Folder::Absent;
  std::vector<ListedEntry> entries;
  /// Asks for the next page. Empty after the last.
  std::string next;
};

/// What one kind of URL means. Keys have no "/" at their end. Safe from any thread.
class Service {
 public:
  Service() = default;
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;
  virtual ~Service() = default;

  /// Whether `key` is a host, a bucket or a repository, and so no file. Throws `Error` if it is
  /// malformed.
  [[nodiscard]] virtual bool is_root(const std::string& key) const = 0;
  /// Makes no request. `listed` may be null. The result may outlive the service.
  [[nodiscard]] virtual FileResource file(const std::string& key,
                                          const ListedEntry* listed) const = 0;
  /// `page` is empty for the first.
  [[nodiscard]] virtual ListingPage list(const std::string& folder,
                                         const std::string& page) const = 0;
};

// Each reads its settings from the environment when it is made.

[[nodiscard]] std::shared_ptr<const Service> web_service(Transport transport);
[[nodiscard]] std::shared_ptr<const Service> hub_service(Transport transport);
[[nodiscard]] std::shared_ptr<const Service> s3_service(Transport transport);

}  // namespace tenspect
