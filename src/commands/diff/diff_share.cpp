#include "commands/diff/diff_share.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "commands/diff/mapped_diff.hpp"
#include "commands/name_prefix.hpp"

namespace tenspect {
namespace {

bool has_two_tensors(const TensorDiff& pair) {
  return pair.expected && pair.actual && !pair.is_number;
}

/// An extra tensor or a plain number may have the name of a pair.
std::string entry_key(const TensorDiff& entry) {
  return (entry.is_number ? "number " : entry.expected ? "expected " : "extra ") + entry.name;
}

/// Pairs that have a tie in common go to one part.
std::vector<std::string> ties_of(const TensorDiff& pair, const MappedDiff* mapped,
                                 const DiffOptions& options) {
  std::vector<std::string> ties;
  if (options.depth && has_two_tensors(pair)) {
    ties.push_back("module " + std::string(name_prefix(pair.name, *options.depth)));
  }
  if (mapped != nullptr && pair.expected && !pair.is_number) {
    for (const NamedTensors::Entry& source : mapped->result_of(pair).sources) {
      ties.push_back("expected " + source.id);
    }
    if (pair.actual) {
      ties.push_back("actual " + pair.actual->id);
    }
  }
  return ties;
}

/// For each pair, one pair that stands for all those tied to it: union-find.
std::vector<std::size_t> leaders_of(const std::vector<TensorDiff>& pairs, const MappedDiff* mapped,
                                    const DiffOptions& options) {
  std::vector<std::size_t> leaders(pairs.size());
  std::iota(leaders.begin(), leaders.end(), std::size_t{0});
  const auto root_of = [&](std::size_t i) {
    while (leaders[i] != i) {
      i = leaders[i] = leaders[leaders[i]];
    }
    return i;
  };
  std::unordered_map<std::string, std::size_t> first_with_tie;
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    for (std::string& tie : ties_of(pairs[i], mapped, options)) {
      const std::size_t other = root_of(first_with_tie.emplace(std::move(tie), i).first->second);
      leaders[root_of(i)] = other;
    }
  }
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    leaders[i] = root_of(i);
  }
  return leaders;
}

}  // namespace

void DiffShare::take(std::vector<TensorDiff>& pairs, const MappedDiff* mapped,
                     const DiffOptions& options) {
  if (is_whole()) {
    return;
  }
  const std::vector<TensorDiff> entries = mapped != nullptr ? mapped->by_source(pairs) : pairs;
  for (const TensorDiff& entry : entries) {
    ranks_.emplace(entry_key(entry), std::ssize(ranks_));
  }
  const std::vector<std::size_t> leaders = leaders_of(pairs, mapped, options);
  std::vector<std::int64_t> work_bytes(pairs.size());
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    if (has_two_tensors(pairs[i])) {
      share_->list(pairs[i].expected->tensor.provenance().file, pairs[i].name);
      share_->list(pairs[i].actual->tensor.provenance().file, pairs[i].actual->id);
      std::int64_t& bytes = work_bytes[leaders[i]];
      bytes += std::min(pairs[i].expected->tensor.size_bytes(), INT64_MAX - bytes);
    }
  }
  const std::vector<bool> is_mine = share_->divide(work_bytes);
  std::vector<TensorDiff> mine;
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    if (is_mine[leaders[i]]) {
      mine.push_back(std::move(pairs[i]));
    } else if (pairs[i].actual) {
      elsewhere_.emplace(entry_key(pairs[i]), pairs[i].actual->id);
    }
  }
  pairs = std::move(mine);
}

bool DiffShare::is_elsewhere(const TensorDiff& pair) const {
  return pair.actual && elsewhere_.contains({entry_key(pair), pair.actual->id});
}

void DiffShare::place(const DiffResult& result) const {
  for (const TensorDiff& entry : result.tensors) {
    share_->places.push_back({ranks_.at(entry_key(entry))});
  }
  share_->rank_errors(result.errors);
  share_->withholds_pass = std::ssize(result.errors) > result.unreadable_pairs;
}

}  // namespace tenspect
