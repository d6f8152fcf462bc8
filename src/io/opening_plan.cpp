#include "io/opening_plan.hpp"

#include "io/remote/cached_file.hpp"
#include "io/url.hpp"

namespace tenspect {

ReadPlan plan_opening(const Store& store, std::span<const std::string> keys) {
  ReadPlan plan;
  for (const std::string& key : keys) {
    store.prefetch(key, kFileEndBytes, plan);
  }
  return plan;
}

ReadPlan plan_opening(std::span<const std::string> operands) {
  ReadPlan plan;
  for (const std::string& operand : operands) {
    if (is_url(operand) && !operand.ends_with('/')) {
      const std::string key = operand.substr(0, operand.find("::", selector_search_start(operand)));
      store_for(key).prefetch(key, kFileEndBytes, plan);
    }
  }
  return plan;
}

bool is_remote(const Source& source) {
  ReadPlan plan;
  source.prefetch(0, 1, plan);
  return !plan.is_empty();
}

}  // namespace tenspect
