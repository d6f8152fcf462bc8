#include "tenspect/location.hpp"

#include "base/fail.hpp"
#include "base/text.hpp"

namespace tenspect {

std::string_view name_of(TensorLocation location) {
  return location == TensorLocation::Device ? "device" : "host";
}

TensorLocation parse_location(std::string_view text) {
  const std::string word = lower_case(trimmed(text));
  for (const TensorLocation location : {TensorLocation::Host, TensorLocation::Device}) {
    if (word == name_of(location)) {
      return location;
    }
  }
  fail("unknown location '{}' (use host or device)", excerpt(text));
}

}  // namespace tenspect
