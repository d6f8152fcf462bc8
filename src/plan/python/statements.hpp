#pragma once

#include "plan/compile.hpp"
#include "plan/python/lexer.hpp"
#include "plan/python/trail.hpp"

namespace tenspect {

/// Takes each statement of `code` in turn: numbers get names, and ops extend `trail`.
void follow_statements(const Code& code, const ChainStart& start, Trail& trail);

}  // namespace tenspect
