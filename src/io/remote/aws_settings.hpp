#pragma once

#include <optional>
#include <string>

#include "io/url.hpp"

namespace tenspect {

/// What AWS's own clients take from the environment, and from the profile in ~/.aws/credentials and
/// ~/.aws/config. No program is run and no service is asked for credentials.
struct AwsSettings {
  /// Empty without credentials, as for a public bucket.
  std::string key_id;
  std::string secret;
  std::string session_token;
  std::string region;
  /// Empty for AWS itself.
  std::optional<Url> endpoint;
  std::string ca_bundle;
};

/// Throws `Error` if they are malformed, or name a profile that does not exist.
[[nodiscard]] AwsSettings read_aws_settings();

/// Whether it can stand in a host's name and in a signature.
[[nodiscard]] bool is_region_name(const std::string& text);

}  // namespace tenspect
