#pragma once

#include "base/json_writer.hpp"
#include "report/style.hpp"
#include "tenspect/diff.hpp"

namespace tenspect {

/// The first failing tensor in detail, a line for each other one, and a summary.
void write_diff_text(const TextOutput& out, const DiffResult& result);

/// Writes every key but "errors", "skipped" and "notes" into an object that the caller has begun.
void write_diff_keys(JsonWriter& json, const DiffResult& result);

}  // namespace tenspect
