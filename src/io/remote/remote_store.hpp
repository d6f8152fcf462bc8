#pragma once

#include "io/remote/transport.hpp"
#include "io/store.hpp"

namespace tenspect {

/// The store of all URLs. What it learns of servers stays with the calling thread's `Context`, so
/// without one each call asks afresh.
[[nodiscard]] const Store& remote_store();

/// Makes the thread's context forget what it knows of servers, and reach them through `transport`.
void use_transport(Transport transport);

}  // namespace tenspect
