#pragma once

#include "core/chain/code/lexer.hpp"
#include "core/chain/code/trail.hpp"
#include "core/chain/compile.hpp"

namespace tenspect {

/// Takes each statement of `code` in turn: numbers get names, and ops extend `trail`.
void follow_statements(const Code& code, const ChainStart& start, Trail& trail);

}  // namespace tenspect
