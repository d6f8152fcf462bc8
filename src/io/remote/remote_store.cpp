#include "io/remote/remote_store.hpp"

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <unordered_map>
#include <utility>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/names.hpp"
#include "io/paths.hpp"
#include "io/remote/service.hpp"
#include "runtime/progress.hpp"

namespace tenspect {
namespace {

constexpr Limit kListedEntryLimit{"entries in a remote folder", 4'000'000};
constexpr Limit kListingPageCountLimit{"pages in a listing", 20'000};

using FolderState = ListingPage::Folder;

/// Without secrets, "." parts, and a "/" at its end. Two "/" in a row are part of an S3 key.
std::string plain_key(const std::string& typed) {
  if (!is_url(typed)) {
    fail(ErrorKind::NotFound, "cannot open: a remote file cannot lead to a local one");
  }
  std::string key = key_of_path(typed) + "/";
  for (std::size_t at = 0; (at = key.find("/./", at)) != std::string::npos;) {
    key.erase(at, 2);
  }
  key.resize(std::max(key.find_last_not_of('/') + 1, key.find("://") + 3));
  return key;
}

/// With its scheme. For S3 it is the bucket, and for the Hub the owner.
std::string host_of(const std::string& key) { return key.substr(0, path_start_of(key)); }

/// One file may be all that fails. Once two of a host have used up their retries with no success
/// between them, its others are spared theirs.
class HostFailures {
 public:
  template <class Request>
  auto unless_host_is_down(const std::string& key, const Request& request) {
    std::unique_lock lock(mutex_);
    Failure& last = by_host_[host_of(key)];
    if (std::chrono::steady_clock::now() < last.down_until) {
      fail(ErrorKind::System, "not asked for, as two other files have just failed: {}",
           last.message);
    }
    lock.unlock();
    try {
      auto answer = request();
      lock.lock();
      last = {};
      return answer;
    } catch (const SpentRetries& error) {
      lock.lock();
      if (!last.key.empty() && last.key != key) {
        last.down_until = std::chrono::steady_clock::now() + kFailureLifetime;
      }
      last.key = key;
      last.message = error.message();
      throw;
    }
  }

 private:
  struct Failure {
    std::string key;
    std::string message;
    std::chrono::steady_clock::time_point down_until;
  };

  std::mutex mutex_;
  std::map<std::string, Failure> by_host_;
};

struct RemoteFile {
  std::shared_ptr<HttpFile> http;
  SourcePtr source;
};

/// As much of a folder's listing as has been asked for.
struct RemoteFolder {
  std::mutex mutex;
  /// Empty before the first page.
  std::optional<FolderState> state;
  /// Both a file and a folder of S3's may have one name.
  std::multimap<std::string, ListedEntry> entries;
  std::string next_page;
  std::int64_t page_count = 0;
};

/// What one context knows of servers. Keys are plain.
class RemoteSession {
 public:
  explicit RemoteSession(Transport transport) : transport_(std::move(transport)) {}

  /// Makes no request. Empty if `key` is known to be no file.
  std::optional<RemoteFile> file(const std::string& key) {
    const std::shared_ptr<const Service> service = service_for(key);
    if (const std::lock_guard lock(mutex_); files_.contains(key)) {
      return files_.at(key);
    }
    if (service->is_root(key)) {
      return std::nullopt;
    }
    const std::optional<ListedEntry> listed = as_listed(key);
    if (listed && listed->kind != EntryKind::File) {
      return std::nullopt;
    }
    FileResource resource = service->file(key, listed ? &*listed : nullptr);
    const std::optional<std::int64_t> size_bytes = resource.version.size_bytes;
    const auto http = std::make_shared<HttpFile>(std::move(resource));
    const auto fetch = [http, key, failures = failures_](auto&&... arguments) {
      return in_context(key, {}, [&] {
        return failures->unless_host_is_down(key, [&] { return http->fetch(arguments...); });
      });
    };
    const RemoteFile file{http, std::make_shared<CachedFile>(fetch, size_bytes)};
    const std::lock_guard lock(mutex_);
    return files_.try_emplace(key, file).first->second;
  }

  /// What the listing of its folder says of `key`, if that is at hand and can tell.
  std::optional<ListedEntry> as_listed(const std::string& key) {
    const std::size_t slash = key.rfind('/');
    RemoteFolder& parent = folder(key.substr(0, slash));
    const std::lock_guard lock(parent.mutex);
    const std::string name = key.substr(slash + 1);
    if (const auto found = parent.entries.lower_bound(name);
        found != parent.entries.end() && found->first == name) {
      return found->second;
    }
    const bool is_whole = parent.state == FolderState::Listed && parent.next_page.empty();
    return is_whole ? std::optional(ListedEntry{.kind = EntryKind::Missing}) : std::nullopt;
  }

  /// Asks for one page at most.
  FolderState state_of(const std::string& key) {
    RemoteFolder& known = folder(key);
    const std::lock_guard lock(known.mutex);
    if (!known.state) {
      add_page(key, known);
    }
    return *known.state;
  }

  std::vector<StoreEntry> entries_of(const std::string& key, const std::string& prefix) {
    RemoteFolder& known = folder(key);
    const std::lock_guard lock(known.mutex);
    while (!known.state || !known.next_page.empty()) {
      add_page(key, known);
    }
    std::vector<StoreEntry> entries;
    for (const auto& [name, entry] : known.entries) {
      entries.push_back({prefix + name, entry.kind});
    }
    std::ranges::stable_sort(entries, natural_less, &StoreEntry::key);
    return entries;
  }

  void note_opened(const std::string& key) {
    const std::lock_guard lock(mutex_);
    opened_hosts_.insert(host_of(key));
  }

  /// Whether a file or a folder of the same host or bucket has been opened.
  bool has_opened_beside(const std::string& key) {
    const std::lock_guard lock(mutex_);
    return opened_hosts_.contains(host_of(key));
  }

  /// Whether the server has been asked to list the folder that `key` is in.
  bool has_asked_for_parent(const std::string& key) {
    RemoteFolder& parent = folder(key.substr(0, key.rfind('/')));
    const std::lock_guard lock(parent.mutex);
    return parent.state.has_value();
  }

  bool is_root(const std::string& key) { return service_for(key)->is_root(key); }

 private:
  std::shared_ptr<const Service> service_for(const std::string& key) {
    const std::string scheme = is_web_url(key) ? "http" : key.substr(0, key.find(':'));
    const auto make = scheme == "http" ? web_service
                      : scheme == "hf" ? hub_service
                      : scheme == "s3" ? s3_service
                                       : nullptr;
    if (make == nullptr) {
      fail(ErrorKind::Unsupported,
           "{}:// is not read; URLs start with hf://, s3://, https:// or http://", scheme);
    }
    const std::lock_guard lock(mutex_);
    std::shared_ptr<const Service>& service = services_[scheme];
    return service = service ? service : make(transport_);
  }

  RemoteFolder& folder(const std::string& key) {
    const std::lock_guard lock(mutex_);
    return folders_[key];
  }

  void add_page(const std::string& key, RemoteFolder& known) {
    require_within(kListingPageCountLimit, ++known.page_count);
    ListingPage page = failures_->unless_host_is_down(
        key, [&] { return service_for(key)->list(key, known.next_page); });
    if (!page.next.empty() && page.next == known.next_page) {
      fail(ErrorKind::System, "the server's listing never ends");
    }
    for (ListedEntry& entry : page.entries) {
      if (entry.name == ".." || entry.version.size_bytes.value_or(0) < 0) {
        fail(ErrorKind::System, "the server's listing has an invalid entry, '{}'", entry.name);
      }
      const auto [first, last] = known.entries.equal_range(entry.name);
      if (!entry.name.empty() && entry.name != "." &&
          std::none_of(first, last,
                       [&](const auto& other) { return other.second.kind == entry.kind; })) {
        known.entries.emplace_hint(entry.kind == EntryKind::File ? first : last, entry.name, entry);
      }
    }
    require_within(kListedEntryLimit, std::ssize(known.entries));
    known.state = known.state.value_or(page.folder);
    known.next_page = std::move(page.next);
  }

  Transport transport_;
  /// Files may outlive the session.
  std::shared_ptr<HostFailures> failures_ = std::make_shared<HostFailures>();
  /// Never held over a request.
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const Service>> services_;
  std::unordered_map<std::string, RemoteFile> files_;
  std::unordered_map<std::string, RemoteFolder> folders_;
  std::set<std::string> opened_hosts_;
};

std::mutex session_slot_mutex;

std::shared_ptr<RemoteSession> remote_session() {
  std::shared_ptr<void> own;
  std::shared_ptr<void>* const of_context = remote_state_of_context();
  std::shared_ptr<void>& slot = of_context != nullptr ? *of_context : own;
  const std::lock_guard lock(session_slot_mutex);
  if (!slot) {
    slot = std::make_shared<RemoteSession>(send_by_curl);
  }
  return std::static_pointer_cast<RemoteSession>(slot);
}

/// Runs `work(session, key)` on the plain key, and names the file in any `Error`.
template <class Work>
auto with_session(const std::string& typed, const Work& work) {
  return in_context(key_of_path(typed), {},
                    [&] { return work(*remote_session(), plain_key(typed)); });
}

bool is_typed_as_folder(const std::string& typed) {
  const std::string key = key_of_path(typed);
  return key.ends_with('/') || key.ends_with("/.");
}

/// A web server may have files in a folder that it says is missing.
bool is_unlisted(const std::string& key, FolderState state) {
  return state == FolderState::Unlisted || (state == FolderState::Absent && is_web_url(key));
}

class RemoteStore final : public Store {
 public:
  [[nodiscard]] SourcePtr open(const std::string& typed) const override {
    return with_session(typed, [&](RemoteSession& session, const std::string& key) {
      const std::optional<RemoteFile> file =
          is_typed_as_folder(typed) ? std::nullopt : session.file(key);
      if (!file) {
        fail(ErrorKind::NotFound, "cannot open: there is no such file");
      }
      return opened(session, key, *file);
    });
  }

  [[nodiscard]] SourcePtr open_if_present(const std::string& typed) const override {
    return with_session(typed, [&](RemoteSession& session, const std::string& key) {
      return opened_unless(HttpFile::Refusal::Missing, session, key);
    });
  }

  [[nodiscard]] EntryStatus stat(const std::string& typed) const override {
    if (!is_url(typed)) {
      return {};
    }
    return with_session(typed, [&](RemoteSession& session, const std::string& key) -> EntryStatus {
      const bool is_typed_folder = is_typed_as_folder(typed);
      if (const SourcePtr file =
              is_typed_folder ? nullptr : opened_unless(HttpFile::Refusal::Denied, session, key)) {
        return {EntryKind::File, file->size_bytes(), key};
      }
      if (is_folder_key(session, key, is_typed_folder)) {
        return {EntryKind::Folder, 0, key + "/"};
      }
      // S3 denies a missing key to those who may not list the bucket, and web servers deny hidden
      // files. So a denial means absence where a file is only looked for, beside others.
      if (!is_typed_folder && !session.has_opened_beside(key) &&
          !session.has_asked_for_parent(key)) {
        opened_unless(HttpFile::Refusal::Missing, session, key);
      }
      return {};
    });
  }

  [[nodiscard]] std::vector<StoreEntry> list(const std::string& folder) const override {
    return with_session(folder, [&](RemoteSession& session, const std::string& key) {
      if (!can_list(folder)) {
        fail(ErrorKind::Unsupported, "the server does not list this folder (name the files in it)");
      }
      if (session.state_of(key) == FolderState::Absent) {
        fail(ErrorKind::NotFound, "cannot list the folder: there is none");
      }
      session.note_opened(key);
      return session.entries_of(key, as_folder(key_of_path(folder)));
    });
  }

  [[nodiscard]] bool can_list(const std::string& folder) const override {
    return with_session(folder, [&](RemoteSession& session, const std::string& key) {
      return !is_unlisted(key, session.state_of(key));
    });
  }

  void prefetch(const std::string& typed, std::int64_t size_bytes, ReadPlan& plan) const override {
    try {
      if (const std::optional<RemoteFile> file = remote_session()->file(plain_key(typed))) {
        // A chunk that does not compress grows a little.
        const std::int64_t asked_bytes = std::min(size_bytes, kGiB * kGiB);
        file->source->prefetch(0, asked_bytes + asked_bytes / 16 + kKiB, plan);
      }
    } catch (const Error&) {
      // A malformed key or setting fails again when the key is opened.
    }
  }

  /// A web server decodes a path before it follows its "..".
  [[nodiscard]] std::string resolve(const std::string& typed) const override {
    const std::string key = key_of_path(typed);
    const std::size_t start = path_start_of(key);
    const std::string path = is_web_url(key) ? url_decoded(key.substr(start)) : key.substr(start);
    return key.substr(0, start) + std::filesystem::path(path).lexically_normal().string();
  }

 private:
  static SourcePtr opened(RemoteSession& session, const std::string& key, const RemoteFile& file) {
    static_cast<void>(file.source->size_bytes());
    session.note_opened(key);
    return file.source;
  }

  /// Null if the file is missing, or is refused in the way that is `allowed`.
  static SourcePtr opened_unless(HttpFile::Refusal allowed, RemoteSession& session,
                                 const std::string& key) {
    const std::optional<RemoteFile> file = session.file(key);
    const auto is_absent = [&] {
      return file->http->refusal() == HttpFile::Refusal::Missing ||
             file->http->refusal() == allowed;
    };
    try {
      return !file || is_absent() ? nullptr : opened(session, key, *file);
    } catch (const Error&) {
      if (!is_absent()) {
        throw;
      }
      return nullptr;
    }
  }

  /// `key` is no file.
  static bool is_folder_key(RemoteSession& session, const std::string& key, bool is_typed_folder) {
    const bool is_root = session.is_root(key);
    const std::optional<ListedEntry> listed = is_root ? std::nullopt : session.as_listed(key);
    if (listed && listed->kind != EntryKind::File) {
      return listed->kind == EntryKind::Folder;
    }
    const std::optional<RemoteFile> file = is_typed_folder ? std::nullopt : session.file(key);
    const bool seems_folder = !file || file->http->is_folder();
    if (is_web_url(key) && !seems_folder && session.has_asked_for_parent(key)) {
      return false;
    }
    // A server that refuses every listing has not said that this one is of a folder.
    const FolderState state = session.state_of(key);
    return is_unlisted(key, state) ? seems_folder : state != FolderState::Absent;
  }
};

}  // namespace

const Store& remote_store() {
  static const RemoteStore store;
  return store;
}

void use_transport(Transport transport) {
  const auto session = std::make_shared<RemoteSession>(std::move(transport));
  const std::lock_guard lock(session_slot_mutex);
  if (std::shared_ptr<void>* const slot = remote_state_of_context()) {
    *slot = session;
  }
}

}  // namespace tenspect
