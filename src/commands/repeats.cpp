#include "commands/repeats.hpp"

#include "base/fail.hpp"
#include "base/text.hpp"

namespace tenspect {
namespace {

std::int64_t spanned_positions(const Layout& layout) {
  return layout.storage_end() - layout.storage_begin();
}

}  // namespace

bool has_many_repeats(const Layout& layout) {
  return layout.element_count() - spanned_positions(layout) > kRepeatLimit.maximum;
}

void require_few_repeats(const Layout& layout) {
  if (has_many_repeats(layout)) {
    fail(ErrorKind::PastLimit, Hint{"look at a part with {}", {{"slice", ""}}},
         "{} made of {} are past the limit on {}, which is {}",
         count_text(layout.element_count(), "element"),
         count_text(spanned_positions(layout), "stored value"), kRepeatLimit.subject,
         count_text(kRepeatLimit.maximum));
  }
}

}  // namespace tenspect
