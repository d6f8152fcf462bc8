#include "io/remote/aws_settings.hpp"

#include <map>
#include <string_view>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "io/environment.hpp"

namespace tenspect {
namespace {

/// A key that is indented under "s3 =" is "s3.KEY".
using IniSection = std::map<std::string, std::string>;
using IniFile = std::map<std::string, IniSection>;

IniFile read_ini(const char* variable, const std::string& usual_path) {
  const std::string text =
      settings_text(with_home(first_variable({variable}).value_or(usual_path))).value_or("");
  IniFile file;
  IniSection* section = nullptr;
  std::string outer_key;
  std::size_t outer_indent = 0;
  for (const std::string_view written : words_of(text, '\n')) {
    const std::string_view line = trimmed(written);
    const std::size_t split = line.find_first_of("=:");
    if (line.starts_with('[')) {
      std::string name;
      for (const std::string_view word : words_of(line.substr(1, line.find(']') - 1))) {
        name += (name.empty() ? "" : " ") + std::string(word);
      }
      std::erase(name, '"');
      section = &file[name];
      outer_key.clear();
    } else if (section != nullptr && split != line.npos && line[0] != '#' && line[0] != ';') {
      const std::string key = lower_case(trimmed(line.substr(0, split)));
      const std::string_view value = trimmed(line.substr(split + 1));
      const std::size_t indent = written.find_first_not_of(" \t");
      if (outer_key.empty() || indent <= outer_indent) {
        (*section)[key] = value;
        outer_key = value.empty() ? key + "." : "";
        outer_indent = indent;
      } else {
        (*section)[outer_key + key] = value;
      }
    }
  }
  return file;
}

}  // namespace

AwsSettings read_aws_settings() {
  const std::optional<std::string> chosen = first_variable({"AWS_DEFAULT_PROFILE", "AWS_PROFILE"});
  const std::string name = chosen.value_or("default");
  IniFile config = read_ini("AWS_CONFIG_FILE", "~/.aws/config");
  IniFile credentials = read_ini("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials");
  const std::string title =
      name == "default" && !config.contains("profile default") ? name : "profile " + name;
  if (chosen && name != "default" && !config.contains(title) && !credentials.contains(name)) {
    fail(ErrorKind::BadUsage,
         "the AWS profile '{}' is in neither ~/.aws/config nor ~/.aws/credentials", excerpt(name));
  }
  // The file of credentials comes first, and gives all three or none.
  IniSection keys =
      credentials[name].contains("aws_access_key_id") ? credentials[name] : config[title];
  IniSection profile = credentials[name];
  profile.merge(config[title]);

  AwsSettings settings;
  if (const std::optional<std::string> key_id = first_variable({"AWS_ACCESS_KEY_ID"})) {
    settings = {*key_id, first_variable({"AWS_SECRET_ACCESS_KEY"}).value_or(""),
                first_variable({"AWS_SECURITY_TOKEN", "AWS_SESSION_TOKEN"}).value_or("")};
  } else {
    settings = {
        keys["aws_access_key_id"], keys["aws_secret_access_key"],
        keys[keys.contains("aws_security_token") ? "aws_security_token" : "aws_session_token"]};
  }
  if (!settings.key_id.empty() && settings.secret.empty()) {
    fail(ErrorKind::BadUsage,
         "there is an AWS access key without its secret (set AWS_SECRET_ACCESS_KEY)");
  }
  settings.region = first_variable({"AWS_REGION", "AWS_DEFAULT_REGION"})
                        .value_or(profile["region"].empty() ? "us-east-1" : profile["region"]);
  if (!is_region_name(settings.region)) {
    fail(ErrorKind::BadUsage, "'{}' is not the name of an AWS region", excerpt(settings.region));
  }
  settings.ca_bundle = with_home(first_variable({"AWS_CA_BUNDLE"}).value_or(profile["ca_bundle"]));
  const std::string& of_service = config["services " + profile["services"]]["s3.endpoint_url"];
  const std::string endpoint =
      first_variable({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"})
          .value_or(of_service.empty() ? profile["endpoint_url"] : of_service);
  if (!endpoint.empty() && !is_variable_on({"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"})) {
    settings.endpoint =
        Url::of_endpoint(endpoint, "AWS_ENDPOINT_URL, or the profile's endpoint_url,");
  }
  return settings;
}

bool is_region_name(const std::string& text) {
  return !text.empty() &&
         lower_case(text).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") == text.npos;
}

}  // namespace tenspect
