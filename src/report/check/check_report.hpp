#pragma once

#include "base/json_writer.hpp"
#include "report/style.hpp"
#include "tenspect/check.hpp"

namespace tenspect {

/// A line for each failure, and a summary.
void write_check_text(const TextOutput& out, const CheckResult& result);

/// Writes every key but "errors" into an object that the caller has begun.
void write_check_keys(JsonWriter& json, const CheckResult& result);

}  // namespace tenspect
