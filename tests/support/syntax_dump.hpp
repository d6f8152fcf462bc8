#pragma once

#include <string>

#include "plan/python/syntax/source.hpp"

namespace tenspect::test {

/// One line for each statement, as data/python/dump_ast.py prints CPython's tree:
/// `(Kind@line:begin-end op 'text' child...)`, with `_` for an absent child and `[...]` for a
/// group. Without `places`, there is no `@line:begin-end`.
[[nodiscard]] std::string dump_of(const syntax::Source& source, bool places = true);

}  // namespace tenspect::test
