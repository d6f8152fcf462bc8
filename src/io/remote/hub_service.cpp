// The Hugging Face Hub, as its client huggingface_hub uses it.

#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "base/fail.hpp"
#include "base/json_tree.hpp"
#include "base/text.hpp"
#include "io/environment.hpp"
#include "io/paths.hpp"
#include "io/remote/service.hpp"

namespace tenspect {
namespace {

struct HubPath {
  /// "models", "datasets" or "spaces".
  std::string type;
  std::string repository;
  std::string revision;
  std::string path;
};

HubPath parse_hub_key(const std::string& key) {
  // The refs of pull requests and of conversions are the only ones whose "/" need not be escaped.
  static const RE2 kKey(R"((?s)hf://(?:(models|datasets|spaces)/)?([\w-][\w.-]*/[\w-][\w.-]*))"
                        R"((?:@(refs/pr/\d+|refs/convert/[\w.-]+|[^/]+))?(?:/(.*))?)",
                        RE2::Latin1);
  HubPath at;
  if (!RE2::FullMatch(key, kKey, &at.type, &at.repository, &at.revision, &at.path) ||
      ("/" + url_decoded(at.revision) + "/" + at.path + "/").find("/../") != std::string::npos) {
    fail(ErrorKind::BadUsage, "a URL of the Hub has the form hf://OWNER/REPO[@REVISION][/PATH]");
  }
  at.type = at.type.empty() ? "models" : at.type;
  at.revision = at.revision.empty() ? "main" : url_decoded(at.revision);
  return at;
}

constexpr std::size_t kCommitDigits = 40;
constexpr std::size_t kSha256Digits = 64;

/// What a server names in the local cache must be one of these, and so no other path.
bool is_hash(std::string_view text) {
  return (text.size() == kCommitDigits || text.size() == kSha256Digits) &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

class HubService final : public Service, public std::enable_shared_from_this<HubService> {
 public:
  explicit HubService(Transport transport) : transport_(std::move(transport)) {
    endpoint_ = Url::of_endpoint(first_variable({"HF_ENDPOINT"}).value_or("https://huggingface.co"),
                                 "HF_ENDPOINT");
    const std::string home =
        first_variable({"HF_HOME"})
            .value_or(first_variable({"XDG_CACHE_HOME"}).value_or("~/.cache") + "/huggingface");
    cache_ = with_home(
        first_variable({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}).value_or(home + "/hub"));
    if (!is_variable_on({"HF_HUB_DISABLE_IMPLICIT_TOKEN"})) {
      std::optional<std::string> token = first_variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
      if (!token) {
        token =
            settings_text(with_home(first_variable({"HF_TOKEN_PATH"}).value_or(home + "/token")));
      }
      token_ = trimmed(token.value_or(""));
    }
  }

  [[nodiscard]] bool is_root(const std::string& key) const override {
    return parse_hub_key(key).path.empty();
  }

  [[nodiscard]] FileResource file(const std::string& key,
                                  const ListedEntry* listed) const override {
    const HubPath at = parse_hub_key(key);
    FileResource file{resource_at(at, file_url(at, at.revision)),
                      listed ? listed->version : FileVersion{}};
    file.resource.transport = [hub = shared_from_this(), at](auto&&... arguments) {
      return hub->send_at_first_commit(at, arguments...);
    };
    file.find_local_copy = [hub = shared_from_this(), at, resource = file.resource,
                            blob =
                                listed ? listed->blob : ""](const std::atomic<bool>& is_abandoned) {
      return hub->cached_copy(at, blob, resource, is_abandoned);
    };
    return file;
  }

  [[nodiscard]] ListingPage list(const std::string& folder,
                                 const std::string& page) const override {
    const HubPath at = parse_hub_key(folder);
    if (is_offline_) {
      return cached_listing(at);
    }
    Url url =
        url_of(fmt::format("/api/{}/{}/tree/{}{}", at.type, at.repository, url_encoded(at.revision),
                           at.path.empty() ? "" : "/" + url_encoded(at.path, "/")));
    url.query = page;
    const auto [answer, body] = fetch_document(resource_at(at, url));
    if (answer.response.status == 404 && page.empty()) {
      if (at.path.empty()) {
        fail_no_repository(at);
      }
      return {};
    }
    if (!answer.response.is_success()) {
      fail_refused(answer);
    }
    ListingPage listing{ListingPage::Folder::Listed, listed_entries(at, body)};
    // Only its query is taken, since a mirror passes on the Hub's own address.
    static const RE2 kNext(R"(<([^>]*)>\s*;\s*rel="?next)", RE2::Latin1);
    if (std::string link; RE2::PartialMatch(answer.response.header("link"), kNext, &link)) {
      listing.next = url.followed(link).value_or(Url{}).query;
      if (listing.next.empty()) {
        fail(ErrorKind::System, "the Hub's listing has a next page that cannot be asked for");
      }
    }
    const bool is_void = listing.entries.empty() && listing.next.empty() && page.empty();
    return is_void && !at.path.empty() ? ListingPage{} : listing;
  }

 private:
  [[nodiscard]] Url url_of(const std::string& path) const {
    Url url = endpoint_;
    url.path += path;
    return url;
  }

  [[nodiscard]] Url page_url(const HubPath& at) const {
    return url_of((at.type == "models" ? "/" : "/" + at.type + "/") + at.repository);
  }

  [[nodiscard]] Url file_url(const HubPath& at, const std::string& revision) const {
    Url url = page_url(at);
    url.path += fmt::format("/resolve/{}/{}", url_encoded(revision), url_encoded(at.path, "/"));
    return url;
  }

  /// A branch may move between an index and its shards. An answer from another commit than the
  /// revision's first becomes a redirect to that one, so a mirror need serve no commit until then.
  [[nodiscard]] HttpResponse send_at_first_commit(const HubPath& at, const HttpRequest& request,
                                                  const BodySink& sink,
                                                  const std::atomic<bool>& is_abandoned) const {
    std::string first_commit;
    const auto has_moved = [&](const HttpResponse& response) {
      const std::string commit = response.header("x-repo-commit");
      if (!is_hash(commit)) {
        return false;
      }
      const std::lock_guard lock(mutex_);
      first_commit =
          first_commits_.try_emplace(page_url(at).path + "@" + at.revision, commit).first->second;
      return commit != first_commit;
    };
    HttpResponse response = transport_(
        request,
        [&](const HttpResponse& head, auto bytes) { return !has_moved(head) && sink(head, bytes); },
        is_abandoned);
    if (has_moved(response)) {
      response = {307, {{"location", file_url(at, first_commit).text()}}};
    }
    return response;
  }

  [[nodiscard]] Resource resource_at(const HubPath& at, Url url) const {
    HttpRequest request{.url = std::move(url), .timeout = timeout_};
    if (!token_.empty()) {
      request.credentials.headers.push_back("Authorization: Bearer " + token_);
    }
    return {transport_, [request = std::move(request)] { return request; },
            [hub = shared_from_this(), at](const HttpAnswer& answer) {
              hub->explain_refusal(at, answer);
              return false;
            }};
  }

  [[noreturn]] void fail_no_repository(const HubPath& at) const {
    fail(ErrorKind::System, "the Hub has no repository {}, or it is private (check the name; {})",
         at.repository,
         token_.empty() ? "for a private one, set HF_TOKEN or run 'hf auth login'"
                        : "your token must have access to a private one");
  }

  void explain_refusal(const HubPath& at, const HttpAnswer& answer) const {
    if (answer.request.url.origin() != endpoint_.origin()) {
      return;
    }
    const int status = answer.response.status;
    const std::string code = answer.response.header("x-error-code");
    const std::string message = answer.response.header("x-error-message");
    if (code == "GatedRepo") {
      fail(ErrorKind::System, "{} is gated: accept its terms at {}, {}", at.repository,
           page_url(at).text(),
           token_.empty() ? "then set HF_TOKEN or run 'hf auth login'"
                          : "with the account of your token (HF_TOKEN), and wait for access");
    }
    if (code == "RevisionNotFound") {
      fail(ErrorKind::System, "{} has no revision '{}' (name a branch, a tag or a commit)",
           at.repository, at.revision);
    }
    if (message == "Access to this resource is disabled.") {
      fail(ErrorKind::System, "the Hub has disabled {}", at.repository);
    }
    if (status == 401 && message.starts_with("Invalid credentials")) {
      fail(ErrorKind::System,
           "the Hub does not accept your token (set HF_TOKEN to a valid one, or run 'hf auth "
           "login')");
    }
    // To a stranger, the Hub does not tell a missing repository from a private one.
    if (code == "RepoNotFound" || status == 401) {
      fail_no_repository(at);
    }
    if (status == 403) {
      fail(ErrorKind::System,
           "access to {} is denied (HTTP 403; if it is gated or private, set HF_TOKEN to a token "
           "that may read it)",
           at.repository);
    }
  }

  static std::vector<ListedEntry> listed_entries(const HubPath& at, const std::string& body) {
    constexpr std::int64_t kDepthOfLfsKeys = 3;
    const JsonTree page = parse_json_tree(body, "the Hub's listing", kDepthOfLfsKeys);
    if (page.kind != JsonTree::Kind::List) {
      fail(ErrorKind::System, "the Hub's listing is {}, not a list", page.description());
    }
    const std::string prefix = at.path.empty() ? "" : at.path + "/";
    std::vector<ListedEntry> entries;
    for (const JsonTree& item : page.children) {
      const std::string& path = item.member("path").text;
      if (path == at.path) {
        continue;
      }
      if (!path.starts_with(prefix)) {
        fail(ErrorKind::System, "the Hub lists '{}', which is not in the folder", excerpt(path));
      }
      const std::size_t slash = path.find('/', prefix.size());
      ListedEntry& entry = entries.emplace_back();
      entry.name = path.substr(0, slash).substr(prefix.size());
      if (slash != std::string::npos || item.member("type").text == "directory") {
        entry.kind = EntryKind::Folder;
        continue;
      }
      // A gated repository hides the hash.
      const JsonTree& lfs = item.member("lfs");
      entry.blob = (lfs.kind == JsonTree::Kind::Object ? lfs : item).member("oid").text;
      entry.version.size_bytes = to_integer(item.member("size").text);
      if (is_hash(entry.blob) && entry.blob.size() == kSha256Digits) {
        entry.version.linked_etag = entry.blob;
      }
    }
    return entries;
  }

  /// With its "/".
  [[nodiscard]] std::string cache_folder(const HubPath& at) const {
    std::string name = at.repository;
    name.replace(name.find('/'), 1, "--");
    return fmt::format("{}/{}--{}/", cache_, at.type, name);
  }

  /// The cached snapshot that the revision stood for when it was last downloaded, with its "/".
  [[nodiscard]] std::string last_snapshot(const HubPath& at) const {
    const std::string commit(
        trimmed(settings_text(cache_folder(at) + "refs/" + at.revision).value_or(at.revision)));
    std::string snapshot = cache_folder(at) + "snapshots/" + commit + "/";
    if (!is_hash(commit) || !disk_store().is_folder(snapshot)) {
      fail(ErrorKind::System, "HF_HUB_OFFLINE is set, and {} has no revision '{}' of {}", cache_,
           at.revision, at.repository);
    }
    return snapshot;
  }

  [[nodiscard]] ListingPage cached_listing(const HubPath& at) const {
    const std::string folder = last_snapshot(at) + at.path;
    if (!disk_store().is_folder(folder)) {
      return {};
    }
    ListingPage listing{ListingPage::Folder::Listed};
    for (const StoreEntry& entry : disk_store().list(folder)) {
      listing.entries.push_back({std::string(file_name_of(entry.key)), entry.kind});
    }
    return listing;
  }

  /// A branch moves, so only the Hub can say which cached content is the file's.
  [[nodiscard]] SourcePtr cached_copy(const HubPath& at, std::string blob, Resource resource,
                                      const std::atomic<bool>& is_abandoned) const {
    const Store& disk = disk_store();
    if (is_offline_) {
      SourcePtr copy = disk.open_if_present(last_snapshot(at) + at.path);
      if (!copy) {
        fail(ErrorKind::NotFound, "HF_HUB_OFFLINE is set, and the file is not in {}", cache_);
      }
      return copy;
    }
    const std::string folder = cache_folder(at);
    const auto in_snapshot = [&](const std::string& commit) {
      return is_hash(commit) ? disk.open_if_present(folder + "snapshots/" + commit + "/" + at.path)
                             : nullptr;
    };
    const auto in_blobs = [&] {
      return is_hash(blob) ? disk.open_if_present(folder + "blobs/" + blob) : nullptr;
    };
    if (SourcePtr copy = in_snapshot(at.revision); copy || (copy = in_blobs())) {
      return copy;
    }
    const auto has_path = [&](const StoreEntry& snapshot) {
      return disk.is_file(snapshot.key + "/" + at.path);
    };
    if (!disk.is_folder(folder + "snapshots") ||
        std::ranges::none_of(disk.list(folder + "snapshots"), has_path)) {
      return nullptr;
    }
    resource.request = [request = resource.request()]() mutable {
      request.method = HttpRequest::Method::Head;
      return request;
    };
    const HttpAnswer answer =
        fetch_document(resource, is_abandoned, Redirects::WithinOrigin).answer;
    if (answer.response.status >= 400) {
      return nullptr;
    }
    blob =
        answer.linked_etag.empty() ? bare_etag(answer.response.header("etag")) : answer.linked_etag;
    SourcePtr copy = in_blobs();
    return copy ? copy : in_snapshot(answer.response.header("x-repo-commit"));
  }

  Transport transport_;
  Url endpoint_;
  std::string token_;
  std::string cache_;
  bool is_offline_ = is_variable_on({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"});
  std::chrono::milliseconds timeout_ = stall_timeout("HF_HUB_DOWNLOAD_TIMEOUT");
  mutable std::mutex mutex_;
  /// By repository and revision.
  mutable std::map<std::string, std::string> first_commits_;
};

}  // namespace

std::shared_ptr<const Service> hub_service(Transport transport) {
  return std::make_shared<HubService>(std::move(transport));
}

}  // namespace tenspect
