// The libFuzzer entry points. scripts/fuzz runs them, with the target in TENSPECT_FUZZ_TARGET.

#include <fmt/format.h>

#include <cstdint>
#include <cstdlib>
#include <fstream>

#include "fuzz/targets.hpp"
#include "tenspect/threads.hpp"

namespace {

using tenspect::test::FuzzTarget;

/// Without a known name, prints the names and exits.
const FuzzTarget& chosen_target() {
  const char* const name = std::getenv("TENSPECT_FUZZ_TARGET");
  for (const FuzzTarget& target : tenspect::test::fuzz_targets()) {
    if (name != nullptr && target.name == name) {
      return target;
    }
  }
  for (const FuzzTarget& target : tenspect::test::fuzz_targets()) {
    fmt::print("{}\n", target.name);
  }
  std::exit(name == nullptr ? 0 : 2);
}

}  // namespace

/// Writes the target's seeds into the corpus, which is the last argument.
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  tenspect::set_thread_count(1);
  int number = 0;
  for (const std::string& seed : chosen_target().seeds()) {
    std::ofstream(fmt::format("{}/seed-{}", (*argv)[*argc - 1], number++), std::ios::binary)
        << seed;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const FuzzTarget& target = chosen_target();
  tenspect::test::verdict_of([&] { target.parse({reinterpret_cast<const char*>(data), size}); });
  return 0;
}
