#pragma once

#include <span>
#include <string>

#include "io/read_plan.hpp"
#include "io/store.hpp"

namespace tenspect {

/// A plan to hold while many files are opened in turn, so that the headers of remote ones are
/// fetched side by side. The keys need not exist.
[[nodiscard]] ReadPlan plan_opening(const Store& store, std::span<const std::string> keys);
/// The same for operands as a user typed them.
[[nodiscard]] ReadPlan plan_opening(std::span<const std::string> operands);

/// Whether its reads cross a network, so that a reader should put off those that it can.
[[nodiscard]] bool is_remote(const Source& source);

}  // namespace tenspect
