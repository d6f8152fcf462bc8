#include "io/opening_plan.hpp"

#include <algorithm>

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
      std::string key = key_of_operand(operand);
      key.resize(std::min(key.find("::", selector_search_start(key)), key.size()));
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
