#include "tensor/passes/gain_survey.hpp"

#include <algorithm>
#include <utility>

#include "layout/shape.hpp"

namespace tenspect {
namespace {

/// At two bits each, the slices of one axis or the rows then take up to 8 MiB.
constexpr std::int64_t kMostSetsExamined = 1 << 25;

/// Whether any is marked in each slice along each axis of a box, and then in each of its rows.
std::vector<Bits> marks_by_set(Bits marks, const Shape& extent) {
  std::vector<Bits> sets(extent.size() + 1);
  for (std::size_t axis = extent.size(); axis-- > 0;) {
    sets[axis] = marks.fold_rows(extent[axis]);
    if (axis + 1 == extent.size()) {
      sets.back() = marks;
    }
  }
  return sets;
}

}  // namespace

void GainSurvey::begin() {
  const Shape& shape = *shape_;
  has_marks_.resize(tiling_->size());
  least_ = shape;
  greatest_.resize(shape.size());
  const std::int64_t elements = element_count_of(shape);
  Shape counts = shape;
  counts.push_back(shape.empty() ? 1 : elements / shape.back());
  for (const std::int64_t count : counts) {
    const std::size_t size = count < elements && count <= kMostSetsExamined ? count : 0;
    sets_.push_back({Bits(size), Bits(size)});
  }
}

std::size_t GainSurvey::first_row_of(Box box) const {
  if (shape_->empty()) {
    return 0;
  }
  box.start.back() = 0;
  return tiling_->elements_before(box) / shape_->back();
}

void GainSurvey::add(std::int64_t tile, ValueMarks marks, std::optional<DifferingValue> first) {
  const Box box = (*tiling_)[tile];
  const std::vector<Bits> finite = marks_by_set(std::move(marks.finite), box.extent);
  const std::vector<Bits> gained = marks_by_set(std::move(marks.gained), box.extent);
  const std::lock_guard lock(mutex_);
  if (sets_.empty()) {
    begin();
  }
  has_marks_[tile] = true;
  for (std::size_t i = 0; i < sets_.size(); ++i) {
    if (sets_[i].finite.size() > 0) {
      const std::size_t start = i < box.start.size() ? box.start[i] : first_row_of(box);
      sets_[i].finite.add(start, finite[i]);
      sets_[i].gained.add(start, gained[i]);
    }
  }
  if (!first) {
    return;
  }
  for (std::size_t axis = 0; axis < least_.size(); ++axis) {
    const auto index = [&](std::size_t at) {
      return box.start[axis] + static_cast<std::int64_t>(at);
    };
    least_[axis] = std::min(least_[axis], index(gained[axis].next()));
    greatest_[axis] = std::max(greatest_[axis], index(gained[axis].last()));
  }
  if (!first_ || first->index < first_->index) {
    first_ = std::move(first);
  }
}

std::optional<Gains> GainSurvey::finish() && {
  if (!first_) {
    return std::nullopt;
  }
  // A tile without marks is finite throughout.
  for (std::int64_t tile = 0; tile < tiling_->size(); ++tile) {
    if (has_marks_[tile]) {
      continue;
    }
    const Box box = (*tiling_)[tile];
    for (std::size_t axis = 0; axis < box.start.size(); ++axis) {
      if (sets_[axis].finite.size() > 0) {
        sets_[axis].finite.add_all(box.start[axis], box.extent[axis]);
      }
    }
    if (sets_.back().finite.size() > 0) {
      sets_.back().finite.add_all(first_row_of(box), box.element_count() / box.extent.back());
    }
  }
  Gains gains{std::move(*first_), {least_, {}}};
  for (std::size_t axis = 0; axis < least_.size(); ++axis) {
    gains.hull.extent.push_back(greatest_[axis] + 1 - least_[axis]);
  }
  for (ValueMarks& set : sets_) {
    set.gained.remove(set.finite);
    gains.filled.push_back(std::move(set.gained));
  }
  gains.filled_rows = static_cast<std::int64_t>(gains.filled.back().count());
  gains.filled.pop_back();
  return gains;
}

}  // namespace tenspect
