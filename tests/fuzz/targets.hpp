#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tenspect::test {

/// One parser, driven as far as a user's input can drive it.
struct FuzzTarget {
  std::string name;
  /// Takes any bytes. It returns, or throws `Error`; anything else is a finding.
  std::function<void(std::string_view)> parse;
  std::function<std::vector<std::string>()> seeds;
};

[[nodiscard]] std::span<const FuzzTarget> fuzz_targets();

enum class Verdict : bool { Refused, Accepted };

/// Lets through every exception but `Error`.
Verdict verdict_of(const std::function<void()>& parse);

}  // namespace tenspect::test
