#include "commands/stack/shuffle.hpp"

#include <utility>

namespace tenspect {
namespace {

std::uint64_t next_split_mix(std::uint64_t& state) {
  state += 0x9e3779b97f4a7c15;
  std::uint64_t bits = state;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

}  // namespace

void shuffle_with_seed(std::span<std::int64_t> order, std::uint64_t seed) {
  for (std::size_t count = order.size(); count > 1; --count) {
    // The remainder's bias is below count / 2^64.
    std::swap(order[count - 1], order[next_split_mix(seed) % count]);
  }
}

}  // namespace tenspect
