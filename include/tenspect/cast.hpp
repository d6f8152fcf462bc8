#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tenspect/cast_losses.hpp"
#include "tenspect/container.hpp"

namespace tenspect {

/// A rule with a glob casts the tensors that it matches, and the last such rule wins. One without
/// casts a lone tensor, and among several only those of its own kind: float, integer, complex,
/// bool.
struct CastRule {
  std::optional<std::string> glob;
  DType dtype;
};

/// Reads "DTYPE" or "GLOB=DTYPE". Throws `Error` on a dtype that cannot be written.
[[nodiscard]] std::vector<CastRule> parse_cast_rules(std::span<const std::string> texts);

/// Casts are lazy, so this counts values as they are read. `save` reads each one once.
class CastCounter {
 public:
  /// Safe from any thread.
  void add(const CastLosses& losses);
  [[nodiscard]] CastLosses losses() const;

 private:
  std::atomic<std::int64_t> underflowed_{0};
  std::atomic<std::int64_t> changed_integers_{0};
  std::atomic<std::int64_t> rounded_fractions_{0};
};

/// By the tensor's name.
using CastCounters = std::map<std::string, std::shared_ptr<CastCounter>>;

/// The tensors with the rules applied, as by `Tensor::cast`. `counters` gains an entry for each
/// tensor whose dtype changes.
///
/// Throws `Error` if a glob matches no name, or if a rule would make floats of quantised codes
/// whose scales are among `tensors`: those floats would not be the weights.
[[nodiscard]] NamedTensors apply_casts(std::span<const CastRule> rules, const NamedTensors& tensors,
                                       CastCounters* counters = nullptr);

}  // namespace tenspect
