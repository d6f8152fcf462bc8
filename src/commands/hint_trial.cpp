#include "commands/hint_trial.hpp"

#include <algorithm>
#include <utility>

namespace tenspect {
namespace {

/// Other hints explain, as in "{} needs only the shapes".
bool is_advice(const Hint& hint) {
  return hint.pattern.starts_with("add {}") || hint.pattern.starts_with("use {}");
}

}  // namespace

Hint hint_to_add(std::vector<Setting> settings) {
  // This one takes the place of a value that the call has.
  const bool replaces = std::ranges::any_of(
      settings, [](const Setting& setting) { return setting.name == "pad_to"; });
  Hint hint{replaces ? "use" : "add", std::move(settings)};
  for (std::size_t i = 0; i < hint.settings.size(); ++i) {
    hint.pattern += " {}";
  }
  return hint;
}

std::optional<std::vector<Setting>> settings_that_pass(std::vector<Setting> settings,
                                                       const Attempt& attempt) {
  // Advice that takes more rounds is too long to be of use.
  constexpr int kMostRounds = 8;
  std::size_t tried_count = 0;
  for (int round = 0; round < kMostRounds && settings.size() > tried_count; ++round) {
    tried_count = settings.size();
    try {
      attempt(settings);
      return settings;
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::Cancelled) {
        throw;
      }
      if (!is_advice(error.hint())) {
        break;
      }
      for (const Setting& further : error.hint().settings) {
        if (std::ranges::none_of(settings, [&](const Setting& setting) {
              return setting.name == further.name && setting.value == further.value;
            })) {
          settings.push_back(further);
        }
      }
    }
  }
  return std::nullopt;
}

Error with_tried_hint(const Error& error, const Attempt& attempt) {
  if (!is_advice(error.hint())) {
    return error;
  }
  auto settings = settings_that_pass(error.hint().settings, attempt);
  return {error.kind(), error.message(), settings ? hint_to_add(std::move(*settings)) : Hint{},
          error.file(), error.name()};
}

}  // namespace tenspect
