#pragma once

#include <string>

#include "tenspect/diff.hpp"

namespace tenspect {

/// A bar for each pair, in the order of the table. The file appears whole or not at all.
void write_error_bars_png(const std::string& path, const DiffResult& result);

}  // namespace tenspect
