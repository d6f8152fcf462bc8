#include "commands/diff/find_renamed.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/fail.hpp"
#include "commands/diff/boxes.hpp"
#include "commands/diff/sketch.hpp"
#include "runtime/parallel.hpp"

namespace tenspect {
namespace {

constexpr std::size_t kRenameCandidates = 8;

/// The tensors of one shape that have values and no partner.
struct Unpaired {
  std::vector<TensorDiff*> missing;
  std::vector<TensorDiff*> extra;
};

const NamedTensors::Entry& only_side(const TensorDiff& tensor) {
  return tensor.pair.expected ? *tensor.pair.expected : *tensor.pair.actual;
}

Sketches sketch_samples(const std::vector<TensorDiff*>& tensors, const std::vector<Box>& boxes,
                        std::int64_t sample_size) {
  Sketches sketches(tensors.size(), sample_size, 1);
  parallel_for(std::ssize(tensors), [&](std::int64_t i) {
    const NamedTensors::Entry& entry = only_side(*tensors[i]);
    std::int64_t position = 0;
    for (const Box& box : boxes) {
      const std::vector<double> values =
          in_context({}, entry.id, [&] { return LoadedBox(entry.tensor, box).blends(); });
      sketches.add(i, position, values);
      position += std::ssize(values);
    }
  });
  return sketches;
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
    // A sample may have more than its share of the error, and a sketch may stretch it.
    const auto radius =
        static_cast<double>(8 * allowed_norm(tolerance, sketch_norm(missing[i]), sample_size));
    for (const std::size_t candidate : unused.nearest(missing[i], radius, kRenameCandidates)) {
      const NamedTensors::Entry& actual = only_side(*group.extra[candidate]);
      if (in_context({}, expected.id, [&] {
            return sums_if_passing(expected.tensor, actual.tensor, tolerance, std::nullopt);
          })) {
        group.missing[i]->cause = Renamed{group.extra[candidate]->pair.name};
        unused.remove(candidate);
        break;
      }
    }
  }
}

}  // namespace

void find_renamed(std::span<TensorDiff> tensors, const Tolerance& tolerance) {
  std::map<Shape, Unpaired> groups;
  for (TensorDiff& tensor : tensors) {
    const bool is_missing = tensor.status == DiffStatus::Missing;
    const Tensor& values = only_side(tensor).tensor;
    if ((is_missing || tensor.status == DiffStatus::Extra) && values.element_count() > 0 &&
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
