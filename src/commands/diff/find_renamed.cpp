#include <algorithm>
#include <cmath>
#include <map>
#include <string_view>
#include <unordered_set>

#include "base/fail.hpp"
#include "commands/diff/boxes.hpp"
#include "commands/diff/bulk.hpp"
#include "commands/diff/finders.hpp"
#include "commands/diff/sketch.hpp"
#include "runtime/parallel.hpp"
#include "tensor/passes/reading.hpp"

namespace tenspect {
namespace {

/// Each may cost a pass. More than one is needed only where samples agree, as in sparse tensors.
constexpr std::size_t kRenameCandidates = 8;

/// The tensors of one shape that have values and no partner.
struct Unpaired {
  std::vector<TensorDiff*> missing;
  std::vector<TensorDiff*> extra;
};

const NamedTensors::Entry& only_side(const TensorDiff& tensor) {
  return tensor.expected ? *tensor.expected : *tensor.actual;
}

Sketches sketch_samples(const std::vector<TensorDiff*>& tensors, const std::vector<Box>& boxes,
                        std::int64_t sample_size) {
  Sketches sketches(tensors.size(), sample_size, 1);
  ReadPlan reads;
  for (const TensorDiff* tensor : tensors) {
    for (const Box& box : boxes) {
      prefetch_box(only_side(*tensor).tensor, box, reads);
    }
  }
  parallel_for(std::ssize(tensors), [&](std::int64_t i) {
    const NamedTensors::Entry& entry = only_side(*tensors[i]);
    sketches.add(i, 0, in_context({}, entry.id, [&] { return reals_in(entry.tensor, boxes); }));
  });
  return sketches;
}

/// Constant tensors, such as the ones and zeros of fresh norm layers, are equal by chance.
bool holds_same_values(const Tensor& expected, const Tensor& actual, const Tolerance& tolerance) {
  return distinct_values(sample_of(expected).values).size() > 1 &&
         (is_exact(tolerance) || agree_on_bulk(expected, actual)) &&
         sums_if_passing(expected, actual, tolerance, std::nullopt);
}

void match_by_values(const Shape& shape, const Unpaired& group, const Tolerance& tolerance) {
  const std::vector<Box> boxes = sample_boxes(shape);
  std::int64_t sample_size = 0;
  for (const Box& box : boxes) {
    sample_size += box.element_count();
  }
  const Sketches missing = sketch_samples(group.missing, boxes, sample_size);
  const Sketches extra = sketch_samples(group.extra, boxes, sample_size);
  SketchIndex unused(extra);
  for (std::size_t i = 0; i < missing.size() && unused.visits() <= kSketchVisitsGranted; ++i) {
    const NamedTensors::Entry& expected = only_side(*group.missing[i]);
    // A sample may have 4 times its share of the error, and a sketch may stretch it by 2.
    const auto radius =
        static_cast<double>(8 * allowed_norm(tolerance, sketch_norm(missing[i]), sample_size));
    for (const std::size_t candidate : unused.nearest(missing[i], radius, kRenameCandidates)) {
      const NamedTensors::Entry& actual = only_side(*group.extra[candidate]);
      if (in_context({}, expected.id, [&] {
            return holds_same_values(expected.tensor, actual.tensor, tolerance);
          })) {
        group.missing[i]->cause = Renamed{group.extra[candidate]->name};
        unused.remove(candidate);
        break;
      }
    }
  }
}

}  // namespace

void find_renamed(std::span<TensorDiff> tensors, const Tolerance& tolerance) {
  std::unordered_set<std::string_view> taken;
  for (const TensorDiff& tensor : tensors) {
    if (tensor.status == DiffStatus::Missing && tensor.cause) {
      taken.insert(std::get<Renamed>(*tensor.cause).name);
    }
  }
  std::map<Shape, Unpaired> groups;
  for (TensorDiff& tensor : tensors) {
    const bool is_missing = tensor.status == DiffStatus::Missing && !tensor.cause;
    const bool is_extra = tensor.status == DiffStatus::Extra && !taken.contains(tensor.name);
    const Tensor& values = only_side(tensor).tensor;
    if ((is_missing || is_extra) && values.element_count() > 0 &&
        values.unreadable_reason().empty()) {
      Unpaired& group = groups[values.shape()];
      (is_missing ? group.missing : group.extra).push_back(&tensor);
    }
  }
  for (const auto& [shape, group] : groups) {
    if (!group.missing.empty() && !group.extra.empty()) {
      match_by_values(shape, group, tolerance);
    }
  }
}

}  // namespace tenspect
