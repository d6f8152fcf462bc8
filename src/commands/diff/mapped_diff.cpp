#include "commands/diff/mapped_diff.hpp"

#include <algorithm>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <unordered_map>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "commands/diff/boxes.hpp"
#include "commands/diff/narrowing.hpp"
#include "commands/diff/pairing.hpp"
#include "commands/diff/precision.hpp"
#include "commands/diff/predictions.hpp"
#include "commands/diff/rounding.hpp"
#include "commands/diff/verdicts.hpp"
#include "kernels/decode.hpp"
#include "layout/dtype_table.hpp"
#include "layout/slice.hpp"
#include "tensor/storage/stated_rounding.hpp"

namespace tenspect {
namespace {

/// `steps` has the shape of `values`. A new storage has no provenance, so that of `source` is kept.
Tensor with_rounding(Tensor values, Rounding rounding, const std::optional<Tensor>& steps,
                     const Tensor& source) {
  rounding.steps = nullptr;
  if (steps) {
    values = values.row_major_copy();
    rounding.steps = steps->row_major_copy().handle().get();
  }
  return {values.dtype(), values.layout(),
          Existing<std::shared_ptr<const Storage>>{
              std::make_shared<StatedRounding>(values.handle().get(), std::move(rounding))},
          values.location(), std::make_shared<Provenance>(source.provenance())};
}

/// The result of a rule, with the rounding of its sources and of its own arithmetic.
Tensor comparable(const MappedTensor& result, const NamedTensors::Entry* partner) {
  const Tensor& values = *result.tensor;
  if (!result.ops || values.element_count() == 0 || !values.unreadable_reason().empty()) {
    return values;
  }
  const Precision own = last_place_of(part_dtype(values.dtype()));
  Rounding total{own.relative / 2, own.absolute / 2};
  std::vector<Tensor> steps;
  bool has_steps = false;
  for (const NamedTensors::Entry& source : result.sources) {
    const Rounding rounding = rounding_of(source.tensor);
    has_steps |= rounding.steps != nullptr;
    steps.push_back(steps_of(source.tensor, rounding)
                        .value_or(filled(DType::Float32, source.tensor.shape(), 0)));
    total.relative = std::max(total.relative, rounding.relative);
    total.absolute = std::max(total.absolute, rounding.absolute);
    total.is_searched |= rounding.is_searched;
    if (rounding.most_steps > 0.5) {
      total.rms_steps = total.most_steps > 0.5 ? std::max(total.rms_steps, rounding.rms_steps)
                                               : rounding.rms_steps;
      total.most_steps = std::max(total.most_steps, rounding.most_steps);
    }
  }
  std::optional<Tensor> moved = has_steps ? std::optional(result.ops->move(steps)) : std::nullopt;
  if (const OpsError error = result.ops->error(); error.has_arithmetic) {
    // The port rounded its number and its result as well, and we did ours. Where a shift cancels a
    // value, the result keeps that value's error.
    total.relative *= 4;
    total.absolute = std::max(error.gain, 1.0) * total.absolute + total.relative * error.shift;
    if (partner != nullptr && partner->tensor.unreadable_reason().empty()) {
      // A number that was fitted through quantisation is off by up to a tenth of a step in the
      // largest values, which is a twelfth of the noise that `tolerance_for_causes` allows.
      total.relative += tolerance_for_causes(result.sources.front().tensor, partner->tensor,
                                             {.allow_rounding = true})
                            .max_rel_rmse.value_or(0) /
                        12;
    }
    if (moved && error.gain != 1) {
      moved = mapped(*moved, [gain = error.gain](const Box&, std::span<double> box) {
                std::transform(box.begin(), box.end(), box.begin(),
                               [&](double step) { return gain * step; });
              }).cast(DType::Float32);
    }
  }
  return with_rounding(values, total, moved, result.sources.front().tensor);
}

/// Finds which of the tensors in a join differ, by judging ranges of them alone.
class JoinBlame {
 public:
  JoinBlame(const MappedTensor& result, const TensorDiff& pair, const DiffOptions& options)
      : pair_(&pair),
        options_(&options),
        labels_(labels_of(result)),
        verdicts_(result.sources.size()) {
    if (options.slice) {
      labels_ = labels_.with_layout(apply_slice(labels_.layout(), *options.slice));
    }
    split(0, verdicts_.size(),
          Judgement{{{}, pair.first_mismatches, pair.largest}, *pair.comparison});
  }

  [[nodiscard]] const Judgement& of(std::size_t source) const { return verdicts_[source]; }

 private:
  /// Each element's source, from 1; 0 for padding.
  static Tensor labels_of(const MappedTensor& result) {
    std::vector<Tensor> labels;
    for (const NamedTensors::Entry& source : result.sources) {
      labels.push_back(
          filled(DType::Float32, source.tensor.shape(), static_cast<double>(labels.size() + 1)));
    }
    return result.ops->move(labels);
  }

  /// With ACTUAL's own values in place of the other sources'.
  [[nodiscard]] Judgement judge(std::size_t first, std::size_t end) const {
    const Tensor& expected = pair_->expected->tensor;
    const Tensor& actual = pair_->actual->tensor;
    const Tensor alone =
        mapped(expected, [&, first, end](const Box& box, std::span<double> values) {
          const std::vector<double> labels = reals_in(labels_, box);
          const LoadedBox loaded(actual, box);
          std::vector<double> others(values.size());
          decode(part_dtype(loaded.dtype()), loaded.element(0), std::span(others));
          const std::size_t parts = values.size() / labels.size();
          for (std::size_t i = 0; i < values.size(); ++i) {
            const double label = labels[i / parts];
            values[i] = label > static_cast<double>(first) && label <= static_cast<double>(end)
                            ? values[i]
                            : others[i];
          }
        });
    const Rounding rounding = rounding_of(expected);
    Judgement judgement = judge_values(
        with_rounding(alone, rounding, steps_of(expected, rounding), expected), actual, *options_);
    discount_hidden(*pair_, pair_->compared_elements, judgement);
    return judgement;
  }

  /// `whole` is the verdict on that range. If neither half fails alone, both take the blame.
  void split(std::size_t first, std::size_t end, const Judgement& whole) {
    const std::size_t middle = (first + end) / 2;
    if (!whole.comparison.passes && middle > first) {
      const Judgement low = judge(first, middle);
      const Judgement high = judge(middle, end);
      if (!low.comparison.passes || !high.comparison.passes) {
        split(first, middle, low);
        split(middle, end, high);
        return;
      }
    }
    std::fill(verdicts_.begin() + static_cast<std::ptrdiff_t>(first),
              verdicts_.begin() + static_cast<std::ptrdiff_t>(end), whole);
  }

  const TensorDiff* pair_;
  const DiffOptions* options_;
  Tensor labels_;
  std::vector<Judgement> verdicts_;
};

void take_verdict(TensorDiff& entry, const Judgement& verdict) {
  entry.comparison = verdict.comparison;
  entry.first_mismatches = verdict.measurement.first_mismatches;
  entry.largest = verdict.measurement.largest;
  if (verdict.comparison.passes) {
    entry.status = verdict.comparison.is_equal ? DiffStatus::Equal : DiffStatus::Close;
    entry.passes = true;
    entry.cause.reset();
    entry.largest.reset();
  }
  if (verdict.comparison.non_finite_mismatches == 0) {
    entry.gained.reset();
  }
}

}  // namespace

MappedDiff::MappedDiff(const TensorMap& map, const NamedTensors& expected,
                       const DiffOptions& options)
    : map_(&map), options_(&options), results_(map_tensors(map, expected)) {
  for (const MappedTensor& result : results_) {
    if (result.tensor &&
        !by_names_.try_emplace({result.sources.front().id, *result.use.to}, &result).second) {
      fail("two rules of the map make '{}' of '{}'", excerpt(*result.use.to, 200),
           excerpt(result.sources.front().id, 200));
    }
  }
}

bool MappedDiff::keeps(const std::string& source, const std::string& target) const {
  const Selection only{options_->only, {}};
  const Selection exclude{{}, options_->exclude};
  return (only.keeps(source) || only.keeps(target)) && exclude.keeps(source) &&
         exclude.keeps(target);
}

std::vector<TensorDiff> MappedDiff::pairs(const NamedTensors& actual,
                                          const std::vector<std::string>& actual_names,
                                          const NamedTensors::Entry* lone_partner) const {
  std::unordered_map<std::string_view, const NamedTensors::Entry*> by_name;
  for (const NamedTensors::Entry& entry : actual) {
    by_name.emplace(actual_names[by_name.size()], &entry);
  }
  std::set<const NamedTensors::Entry*> paired;
  std::vector<TensorDiff> pairs;
  for (const MappedTensor& result : results_) {
    if (!result.tensor) {
      continue;
    }
    const std::string& to = *result.use.to;
    const auto found = by_name.find(to);
    const NamedTensors::Entry* const partner = found != by_name.end() ? found->second
                                               : results_.size() == 1 ? lone_partner
                                                                      : nullptr;
    paired.insert(partner);
    if (std::any_of(result.sources.begin(), result.sources.end(),
                    [&](const NamedTensors::Entry& source) { return keeps(source.id, to); })) {
      const NamedTensors::Entry& first = result.sources.front();
      TensorDiff& pair = pairs.emplace_back(TensorDiff{
          first.id,
          {{first.id, options_->structure ? *result.tensor : comparable(result, partner)}},
          partner == nullptr ? std::nullopt : std::optional(*partner)});
      if (result.use.rule) {
        pair.conversion = AppliedRule{first.tensor, to, map_->rules[*result.use.rule].ops};
      }
    }
  }
  const std::vector<bool> needs_no_source = made_from_nothing(*map_, actual_names);
  for (std::size_t i = 0; i < actual_names.size(); ++i) {
    const NamedTensors::Entry* const entry = by_name.at(actual_names[i]);
    if (!paired.contains(entry) && !needs_no_source[i] && keeps(actual_names[i], actual_names[i])) {
      pairs.push_back({actual_names[i], std::nullopt, *entry});
    }
  }
  return pairs;
}

const MappedTensor& MappedDiff::result_of(const TensorDiff& pair) const {
  return *by_names_.at({pair.name, pair.conversion ? pair.conversion->to : pair.name});
}

Wide MappedDiff::compared_in_expected(const std::vector<TensorDiff>& judged) const {
  std::unordered_map<std::string_view, std::int64_t> counts;
  Wide total = 0;
  for (const TensorDiff& pair : judged) {
    if (pair.is_number || pair.compared_elements == 0) {
      continue;
    }
    const MappedTensor& result = result_of(pair);
    const Tensor& whole = *result.tensor;
    // The sources of a join share alike in what a slice or a mask leaves of it.
    const Wide share =
        static_cast<Wide>(pair.compared_elements) / static_cast<Wide>(whole.element_count());
    for (const NamedTensors::Entry& source : result.sources) {
      if (!keeps(source.id, *result.use.to)) {
        continue;
      }
      std::int64_t& count = counts[source.id];
      const std::int64_t more =
          std::min(source.tensor.element_count() - count, whole.element_count());
      count += more;
      total += share * static_cast<Wide>(more);
    }
  }
  return total;
}

std::vector<TensorDiff> MappedDiff::by_source(std::vector<TensorDiff> judged) const {
  std::vector<TensorDiff> entries;
  std::unordered_map<std::string_view, std::size_t> positions;
  for (TensorDiff& pair : judged) {
    if (!pair.conversion) {
      entries.push_back(std::move(pair));
      continue;
    }
    const MappedTensor& result = result_of(pair);
    std::optional<JoinBlame> blame;
    if (result.sources.size() > 1 && pair.status == DiffStatus::Values &&
        is_complex_valued(pair.expected->tensor) == is_complex_valued(pair.actual->tensor)) {
      blame.emplace(result, pair, *options_);
    }
    for (std::size_t i = 0; i < result.sources.size(); ++i) {
      const NamedTensors::Entry& source = result.sources[i];
      if (!keeps(source.id, *result.use.to)) {
        continue;
      }
      TensorDiff entry = pair;
      entry.name = entry.expected->id = source.id;
      entry.conversion->original = source.tensor;
      if (blame) {
        take_verdict(entry, blame->of(i));
      }
      if (pair.is_expected_to_change) {
        const Selection changing{options_->expect_changed, {}};
        entry.is_expected_to_change = changing.keeps(source.id) || changing.keeps(*result.use.to);
        entry.passes = verdict_on(entry, *options_);
      }
      const auto [position, is_new] = positions.emplace(source.id, entries.size());
      if (is_new) {
        entries.push_back(std::move(entry));
      } else if (entries[position->second].passes && !entry.passes) {
        entries[position->second] = std::move(entry);
      }
    }
  }
  static_cast<void>(put_in_order(entries, options_->order));
  return entries;
}

void MappedDiff::add_notes(std::vector<std::string>& notes) const {
  if (std::optional<std::string> unused = unused_rules_note(*map_, results_)) {
    notes.push_back(*std::move(unused));
  }
  const std::int64_t dropped = std::count_if(
      results_.begin(), results_.end(), [](const MappedTensor& result) { return !result.tensor; });
  if (dropped > 0) {
    notes.push_back("left out " + count_text(dropped, "tensor") +
                    " to which the map gives no partner");
  }
}

}  // namespace tenspect
