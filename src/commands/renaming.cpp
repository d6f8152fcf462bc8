#include "commands/renaming.hpp"

#include <re2/re2.h>

#include <unordered_map>

#include "base/fail.hpp"
#include "base/limits.hpp"

namespace tenspect {
namespace {

/// The first "=" that has no backslash before it.
std::size_t rename_separator(std::string_view rule) {
  for (std::size_t at = 0; at < rule.size(); at += rule[at] == '\\' ? 2 : 1) {
    if (rule[at] == '=') {
      return at;
    }
  }
  fail(ErrorKind::BadUsage, "the renaming '{}' has no '=' (write REGEX=NEW)", rule);
}

/// RE2 spells a group "\1"; "$1" and "${1}" are translated, and "\." is a plain dot.
std::string as_re2_rewrite(std::string rewrite) {
  RE2::GlobalReplace(&rewrite, R"(\$(?:(\d)|\{(\d)\}))", R"(\\\1\2)");
  RE2::GlobalReplace(&rewrite, R"((\\\\)|\\([.=/_-]))", R"(\1\2)");
  return rewrite;
}

void apply_rename(const std::string& rule, std::vector<std::string>& names) {
  const std::size_t separator = rename_separator(rule);
  const RE2 pattern(rule.substr(0, separator), RE2::Quiet);
  if (!pattern.ok()) {
    fail(ErrorKind::BadUsage, "the renaming '{}' has a bad regular expression: {}", rule,
         pattern.error());
  }
  const std::string rewrite = as_re2_rewrite(rule.substr(separator + 1));
  if (rewrite.find("${") != std::string::npos) {
    fail(ErrorKind::BadUsage, "the renaming '{}' names a group in its replacement (write $1 to $9)",
         rule);
  }
  if (std::string problem; !pattern.CheckRewriteString(rewrite, &problem)) {
    fail(ErrorKind::BadUsage, "the renaming '{}' has a bad replacement: {}", rule, problem);
  }
  for (std::string& name : names) {
    RE2::GlobalReplace(&name, pattern, rewrite);
    require_within(kNameLimit, std::ssize(name));
  }
}

}  // namespace

std::vector<std::string> renamed(std::span<const std::string> rules,
                                 const std::vector<std::string>& names) {
  std::vector<std::string> result = names;
  for (const std::string& rule : rules) {
    apply_rename(rule, result);
  }
  std::unordered_map<std::string_view, std::size_t> first_with_name;
  for (std::size_t i = 0; !rules.empty() && i < result.size(); ++i) {
    if (result[i].empty() && !names[i].empty()) {
      fail(ErrorKind::BadUsage, "the renaming leaves '{}' with no name", names[i]);
    }
    const auto [first, is_new] = first_with_name.emplace(result[i], i);
    if (!is_new) {
      fail(ErrorKind::BadUsage, "the renaming makes '{}' and '{}' collide as '{}'",
           names[first->second], names[i], result[i]);
    }
  }
  return result;
}

}  // namespace tenspect
