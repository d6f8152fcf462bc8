// Amazon S3 and the servers that follow it, as botocore uses them.

#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "io/remote/aws_settings.hpp"
#include "io/remote/markup.hpp"
#include "io/remote/service.hpp"

namespace tenspect {
namespace {

constexpr std::string_view kAdviceWithoutCredentials =
    "there are no credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, for a role or SSO "
    "from 'aws configure export-credentials'";
constexpr std::string_view kAdviceWithCredentials =
    "these credentials may not read it, or it is missing and they may not list the bucket";

struct S3Path {
  std::string bucket;
  std::string key;
};

S3Path parse_s3_key(const std::string& key) {
  static const RE2 kKey(R"((?s)s3://(\w[\w.-]*)(?:/(.*))?)", RE2::Latin1);
  S3Path at;
  if (!RE2::FullMatch(key, kKey, &at.bucket, &at.key)) {
    fail(ErrorKind::BadUsage,
         "a URL of S3 has the form s3://BUCKET/KEY (credentials go in AWS_ACCESS_KEY_ID and "
         "AWS_SECRET_ACCESS_KEY)");
  }
  return at;
}

/// Such as "NoSuchKey". The rest of an error may quote a key or a token, and is never shown.
std::string s3_error_code(const HttpAnswer& answer) {
  static const RE2 kCode("[A-Za-z]{1,40}");
  std::string code = element_text(answer.error_body, "Code");
  return RE2::FullMatch(code, kCode) ? code : "";
}

class S3Service final : public Service, public std::enable_shared_from_this<S3Service> {
 public:
  explicit S3Service(Transport transport) : transport_(std::move(transport)) {}

  [[nodiscard]] bool is_root(const std::string& key) const override {
    return parse_s3_key(key).key.empty();
  }

  [[nodiscard]] FileResource file(const std::string& key,
                                  const ListedEntry* listed) const override {
    return {resource_at(parse_s3_key(key), {}), listed ? listed->version : FileVersion{}};
  }

  [[nodiscard]] ListingPage list(const std::string& folder,
                                 const std::string& page) const override {
    const S3Path at = parse_s3_key(folder);
    const std::string prefix = at.key.empty() ? "" : at.key + "/";
    // libcurl 7.88 signs the query as it is written, so it is encoded and in order.
    const std::string query =
        (page.empty() ? "" : "continuation-token=" + url_encoded(page) + "&") +
        "delimiter=%2F&encoding-type=url&list-type=2" +
        (prefix.empty() ? "" : "&prefix=" + url_encoded(prefix));
    const auto [answer, body] = fetch_document(resource_at({at.bucket}, query));
    if (answer.response.status == 403 && page.empty()) {
      return {ListingPage::Folder::Unlisted};
    }
    if (!answer.response.is_success()) {
      fail_refused(answer);
    }
    if (body.find("</ListBucketResult>") == std::string::npos) {
      fail(ErrorKind::System, "{} answers with no listing of S3's", answer.request.url.host);
    }
    ListingPage listing{ListingPage::Folder::Listed};
    const bool is_encoded = element_text(body, "EncodingType") == "url";
    // A key that ends in "/" stands for an empty folder, and has no name.
    const auto name_of = [&](std::string key) {
      if (is_encoded) {
        std::ranges::replace(key, '+', ' ');
        key = url_decoded(key);
      }
      if (!key.starts_with(prefix)) {
        fail(ErrorKind::System, "the bucket lists '{}', which is not in the folder", excerpt(key));
      }
      return key.substr(prefix.size(), key.find('/', prefix.size()) - prefix.size());
    };
    for (const std::string_view object : elements_named(body, "Contents")) {
      listing.entries.push_back({name_of(element_text(object, "Key")),
                                 EntryKind::File,
                                 {to_integer(element_text(object, "Size"))}});
    }
    for (const std::string_view common : elements_named(body, "CommonPrefixes")) {
      listing.entries.push_back({name_of(element_text(common, "Prefix")), EntryKind::Folder});
    }
    if (element_text(body, "IsTruncated") == "true") {
      listing.next = element_text(body, "NextContinuationToken");
      if (listing.next.empty()) {
        fail(ErrorKind::System, "the bucket's listing has a next page that cannot be asked for");
      }
    }
    const bool is_void = listing.entries.empty() && listing.next.empty() && page.empty();
    return is_void && !prefix.empty() ? ListingPage{} : listing;
  }

 private:
  [[nodiscard]] Resource resource_at(const S3Path& at, const std::string& query) const {
    return {transport_, [s3 = shared_from_this(), at, query] { return s3->request_for(at, query); },
            [s3 = shared_from_this(), bucket = at.bucket](const HttpAnswer& answer) {
              return s3->take_refusal(bucket, answer);
            },
            settings_.key_id.empty() ? kAdviceWithoutCredentials : kAdviceWithCredentials};
  }

  [[nodiscard]] HttpRequest request_for(const S3Path& at, const std::string& query) const {
    const std::string region = region_of(at.bucket);
    HttpRequest request{.timeout = timeout_, .ca_bundle = settings_.ca_bundle};
    Url& url = request.url;
    url = settings_.endpoint.value_or(Url{
        .scheme = "https",
        .host =
            fmt::format("s3.{}.amazonaws.com{}", region, region.starts_with("cn-") ? ".cn" : "")});
    // AWS's certificate covers one label more, so a name with a dot goes in the path.
    static const RE2 kHostLabel("[a-z0-9][a-z0-9-]{1,61}[a-z0-9]");
    if (!settings_.endpoint && RE2::FullMatch(at.bucket, kHostLabel)) {
      url.host = at.bucket + "." + url.host;
    } else {
      url.path += "/" + at.bucket;
    }
    url.path += at.key.empty() ? "" : "/" + url_encoded(at.key, "/");
    url.query = query;
    if (!settings_.key_id.empty()) {
      request.credentials.aws = {settings_.key_id, settings_.secret, region};
      if (!settings_.session_token.empty()) {
        request.credentials.headers.push_back("x-amz-security-token: " + settings_.session_token);
      }
    }
    return request;
  }

  [[nodiscard]] std::string region_of(const std::string& bucket) const {
    const std::lock_guard lock(mutex_);
    return regions_.try_emplace(bucket, settings_.region).first->second;
  }

  [[nodiscard]] bool take_refusal(const std::string& bucket, const HttpAnswer& answer) const {
    const int status = answer.response.status;
    std::string region = answer.response.header("x-amz-bucket-region");
    region = region.empty() ? element_text(answer.error_body, "Region") : region;
    const std::optional<AwsSigning>& aws = answer.request.credentials.aws;
    if ((status == 301 || status == 307 || status == 400) && is_region_name(region) &&
        !(aws && aws->region == region)) {
      const std::lock_guard lock(mutex_);
      regions_[bucket] = region;
      return true;
    }
    const std::string code = s3_error_code(answer);
    if (code == "NoSuchBucket") {
      fail(ErrorKind::System, "{} has no bucket '{}' (check its name, and AWS_ENDPOINT_URL)",
           answer.request.url.host, bucket);
    }
    if (code == "NoSuchKey" || code == "InvalidRange" || code == "AccessDenied" || code.empty()) {
      return false;
    }
    const bool is_of_credentials = code == "InvalidAccessKeyId" ||
                                   code == "SignatureDoesNotMatch" ||
                                   code.find("Token") != std::string::npos;
    fail(ErrorKind::System, "{} refuses the request with {} (HTTP {}{})", answer.request.url.host,
         code, status,
         is_of_credentials ? "; check the credentials in AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY "
                             "and AWS_SESSION_TOKEN"
                           : "");
  }

  Transport transport_;
  AwsSettings settings_ = read_aws_settings();
  std::chrono::milliseconds timeout_ = stall_timeout();
  mutable std::mutex mutex_;
  /// By bucket.
  mutable std::map<std::string, std::string> regions_;
};

}  // namespace

std::shared_ptr<const Service> s3_service(Transport transport) {
  return std::make_shared<S3Service>(std::move(transport));
}

}  // namespace tenspect
