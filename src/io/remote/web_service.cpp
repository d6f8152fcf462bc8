#include <re2/re2.h>

#include <utility>

#include "io/remote/markup.hpp"
#include "io/remote/service.hpp"

namespace tenspect {
namespace {

/// The titles that nginx, Apache, lighttpd and Python give. Any other page may show only a part.
bool is_folder_index(const std::string& page) {
  static const RE2 kTitle(R"((?i)<(title|h1)>\s*(index of|directory listing for) )", RE2::Latin1);
  return RE2::PartialMatch(page, kTitle);
}

/// The links that lead to what is directly in the folder.
std::vector<ListedEntry> linked_entries(const Url& folder, const std::string& page) {
  static const RE2 kLink(R"re((?i)<a\s[^>]*?href\s*=\s*(?:"([^"]*)"|'([^']*)'))re", RE2::Latin1);
  const std::string folder_path = url_decoded(folder.path);
  std::vector<ListedEntry> entries;
  re2::StringPiece rest(page);
  for (std::string quoted, other; RE2::FindAndConsume(&rest, kLink, &quoted, &other);) {
    const std::optional<Url> link = folder.followed(without_entities(quoted + other));
    std::string path = link && link->origin() == folder.origin() ? url_decoded(link->path) : "";
    const bool is_folder = path.ends_with('/');
    path.resize(path.size() - (is_folder ? 1 : 0));
    if (path.starts_with(folder_path) && path.find('/', folder_path.size()) == std::string::npos) {
      entries.push_back({as_part_of_web_key(path.substr(folder_path.size())),
                         is_folder ? EntryKind::Folder : EntryKind::File});
    }
  }
  return entries;
}

class WebService final : public Service {
 public:
  explicit WebService(Transport transport) : transport_(std::move(transport)) {}

  [[nodiscard]] bool is_root(const std::string& key) const override {
    return url_of_web_key(key).path.empty();
  }

  [[nodiscard]] FileResource file(const std::string& key,
                                  const ListedEntry* /*listed*/) const override {
    return {resource_at(key)};
  }

  [[nodiscard]] ListingPage list(const std::string& folder,
                                 const std::string& /*page*/) const override {
    const auto [answer, body] = fetch_document(resource_at(folder + "/"));
    const int status = answer.response.status;
    if (status == 401) {
      fail_refused(answer);
    }
    if (answer.response.is_success() && is_folder_index(body)) {
      return {ListingPage::Folder::ListedForPeople, linked_entries(answer.request.url, body)};
    }
    // nginx and Apache forbid a folder that they do not index.
    const bool is_there = answer.response.is_success() || status == 403;
    return {is_there ? ListingPage::Folder::Unlisted : ListingPage::Folder::Absent};
  }

 private:
  [[nodiscard]] Resource resource_at(const std::string& key) const {
    return {transport_, [url = url_of_web_key(key), timeout = timeout_] {
              return HttpRequest{.url = url, .timeout = timeout};
            }};
  }

  Transport transport_;
  std::chrono::milliseconds timeout_ = stall_timeout();
};

}  // namespace

std::shared_ptr<const Service> web_service(Transport transport) {
  return std::make_shared<WebService>(std::move(transport));
}

}  // namespace tenspect
