#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "tensor/storage/storage.hpp"
#include "tenspect/diff.hpp"

namespace tenspect::match {

struct Reading {
  double value = 0;
  /// How far rounding or the given tolerance may have moved it. It is generous: a reading only
  /// proposes a pair, which is verified later.
  double slack = 0;
};

/// A tensor of either side that has values to search by.
class Subject {
 public:
  Subject(std::string name, Tensor tensor, const DiffOptions& options);

  /// A view of the same storage, under the same name.
  [[nodiscard]] Subject with_layout(const Layout& layout) const;

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const Tensor& tensor() const { return tensor_; }
  [[nodiscard]] const Shape& shape() const { return tensor_.shape(); }
  [[nodiscard]] std::int64_t count() const { return tensor_.element_count(); }
  [[nodiscard]] bool is_quantised() const { return steps_.has_value(); }
  /// The first index in its name, or -1. Partners usually share it.
  [[nodiscard]] std::int64_t layer() const { return layer_; }
  /// For a value that is not quantised.
  [[nodiscard]] double slack_at(double value) const;

 private:
  friend class Probe;

  std::string name_;
  Tensor tensor_;
  std::optional<Tensor> steps_;
  /// The box that a `Probe` reads at a time. Its extents are powers of two.
  Shape page_;
  double relative_slack_ = 0;
  double absolute_slack_ = 0;
  double slack_steps_ = 0;
  std::int64_t layer_;
};

/// Reads single values by row-major position, through a small cache. For one thread.
class Probe {
 public:
  explicit Probe(const Subject& subject) : subject_(&subject) {}

  [[nodiscard]] const Subject& subject() const { return *subject_; }
  [[nodiscard]] Reading at(std::int64_t position);
  /// How often `at` was called.
  [[nodiscard]] std::int64_t readings() const { return readings_; }

 private:
  struct Page {
    std::vector<std::byte> elements;
    std::vector<float> steps;
  };

  /// The page whose first element is at position `first`.
  [[nodiscard]] const Page& page_from(std::int64_t first);

  const Subject* subject_;
  std::unordered_map<std::int64_t, Page> pages_;
  std::int64_t readings_ = 0;
};

/// `scale * x + shift`.
struct Line {
  double scale = 1;
  double shift = 0;
  /// How far noise other than rounding may move a result.
  double noise = 0;

  /// Whether `to` is what the line makes of `from`. NaN equals NaN.
  [[nodiscard]] bool leads(const Reading& from, const Reading& to) const;
};

}  // namespace tenspect::match
