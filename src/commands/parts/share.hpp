#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/wide.hpp"
#include "tenspect/container.hpp"
#include "tenspect/error.hpp"

namespace tenspect {

/// The `index`th, from 0, of `count` runs that together do one job.
struct Part {
  std::int64_t index = 0;
  std::int64_t count = 1;
};

/// Reads "I/N". Throws `Error` on anything else.
[[nodiscard]] Part parse_part(std::string_view text);

/// Where an entry of a part's list stands in the whole run's: by falling `score`, then by `rank`.
struct RunPlace {
  std::int64_t rank = 0;
  Wide score = 0;
};

/// One part's work, and what `collect` must know of it. Every part reads all the headers, so each
/// finds the same division. The first also gives the verdicts on the run as a whole.
class Share {
 public:
  /// `job` describes the command and its settings.
  Share(Part part, std::string_view job);

  [[nodiscard]] const Part& part() const { return part_; }
  [[nodiscard]] bool is_first() const { return part_.index == 0; }

  /// Whether each piece of work is this part's: the largest left goes to the part that has least.
  /// The first part thus has the largest, and it gets all that have no bytes.
  [[nodiscard]] std::vector<bool> divide(std::span<const std::int64_t> work_bytes) const;

  /// Adds their names, shapes and dtypes to the fingerprint, and a few of their values.
  void identify(const NamedTensors& tensors);
  /// Equal among the parts of one run, on any machine.
  [[nodiscard]] std::string fingerprint() const;

  /// Every part lists all the tensors, in the order in which the whole run meets their errors.
  void list(const std::string& file, const std::string& name);
  /// Ends a stage of the run: the new ones among `errors` follow all earlier ones, as their tensors
  /// are listed.
  void rank_errors(std::span<const Error> errors);
  /// Where each error stands among the whole run's. Those that were not ranked come last.
  [[nodiscard]] const std::vector<std::int64_t>& error_ranks() const { return error_ranks_; }

  /// For each entry of the result's list of tensors or failures.
  std::vector<RunPlace> places;
  /// Whether its one error only withholds a pass, and so lapses if another part fails.
  bool withholds_pass = false;

 private:
  void add_to_fingerprint(std::string_view text);

  Part part_;
  std::uint32_t crc_ = 0;
  /// By name, then file.
  std::map<std::pair<std::string, std::string>, std::int64_t> listed_;
  std::int64_t stage_start_ = 0;
  std::vector<std::int64_t> error_ranks_;
};

}  // namespace tenspect
