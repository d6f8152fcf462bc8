#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "tenspect/file.hpp"

namespace tenspect {

/// Tells other copies of one model from other weights. A name only makes a file a candidate: it
/// has to show what its format lets it. docs/formats/checkpoints.md states the rules.
class ModelCopies {
 public:
  /// `folder` is the model's, with its "/".
  ModelCopies(std::string folder, NamedTensors model, Scrutiny scrutiny);

  /// Why `other`, which would be called `plain_name` as one file, is a copy; empty if it is not.
  [[nodiscard]] std::string reason_for(const TensorFile& other, std::string_view plain_name) const;
  /// The same for a file that cannot be read.
  [[nodiscard]] std::string reason_for_unread(const std::string& path,
                                              std::int64_t size_bytes) const;
  /// The same for a Git LFS pointer, which a clone leaves in place of the forms that it did not
  /// pull.
  [[nodiscard]] std::string reason_for_pointer(const std::string& path) const;

 private:
  /// The model's tensor that has the same values, as far as they are compared; null if there is
  /// none.
  [[nodiscard]] const Tensor* original_of(const NamedTensors::Entry& entry) const;
  [[nodiscard]] bool hides_non_finite(const Tensor& tensor, const Tensor* original) const;
  [[nodiscard]] bool is_stale(const TensorFile& other) const;
  [[nodiscard]] bool is_copy(const TensorFile& other) const;
  [[nodiscard]] bool is_export(const TensorFile& other) const;

  std::string folder_;
  NamedTensors model_;
  Scrutiny scrutiny_;
  std::multimap<std::int64_t, Tensor> by_element_count_;
  double element_count_ = 0;
};

/// Whether it was skipped as a copy whose values cannot be held against the model's one by one.
[[nodiscard]] bool is_uncompared_copy(const Skipped& part);

}  // namespace tenspect
