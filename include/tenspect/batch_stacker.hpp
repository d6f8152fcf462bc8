#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tenspect/cast.hpp"
#include "tenspect/tensor.hpp"

namespace tenspect {

enum class Joining : std::uint8_t {
  /// As NumPy's `stack`.
  NewAxis,
  /// As NumPy's `concatenate`.
  ExistingAxis,
};

enum class PadSide : std::uint8_t { Right, Left };

/// What becomes of an item that is longer than `Padding::length`.
enum class Overlong : std::uint8_t { Refuse, KeepStart };

/// Pads each axis to the longest item's extent. Items of rank 0 are never padded.
struct Padding {
  /// The result's dtype must hold it: exactly, unless both are floats.
  Scalar value = std::int64_t{0};
  PadSide side = PadSide::Right;
  /// Pads the items' first axis to this, in place of the longest item's extent.
  std::optional<std::int64_t> length;
  Overlong overlong = Overlong::Refuse;
  /// Rounds the padded extent of the items' first axis up to a multiple of this.
  std::int64_t multiple = 1;
};

/// Where an item came from.
struct ItemOrigin {
  std::string file;
  /// Its name or number in that file; it may be empty.
  std::string name;
};

struct StackOptions {
  /// An axis of the result; a negative one counts from the end.
  std::int64_t axis = 0;
  Joining joining = Joining::NewAxis;
  /// Without it, the items' shapes must agree.
  std::optional<Padding> padding;
  /// Casts each item as `Tensor::cast` does. Without it, the items' dtypes must agree.
  std::optional<DType> dtype;
  /// Names the item at a position in an `Error` from reading or casting its values. It is called
  /// from any thread, for as long as the result lives. Without it, the item's provenance is used.
  std::function<ItemOrigin(std::size_t item)> origin_of;
  /// Counts what the cast to `dtype` loses. It may be null.
  std::shared_ptr<CastCounter> cast_counter;
};

/// The pad value of the fields that `name` picks: it is a field's name, a group's, or a glob. The
/// last rule that picks a field wins over one without a name, which picks them all.
///
/// A mask is padded with 0 unless a rule is for that mask. It is a field with the word "mask" in
/// its name, or a bool among other fields.
struct PadRule {
  std::optional<std::string> name;
  Scalar value;
};

/// Reads "VALUE" or "NAME=VALUE". Throws `Error` on anything else.
[[nodiscard]] std::vector<PadRule> parse_pad_rules(std::span<const std::string> texts);

/// How to stack the fields of a batch, by their names. Nested names join with dots: "input.ids".
struct BatchOptions {
  TensorLocation location = TensorLocation::Host;
  std::int64_t axis = 0;
  Joining joining = Joining::NewAxis;
  /// A field that no rule picks is not padded.
  std::vector<PadRule> pads;
  /// All but its `value`, which comes from `pads`.
  Padding padding;
  std::vector<CastRule> casts;
};

/// Which values of a padded stack are real.
struct RealValues {
  std::int64_t count = 0;
  /// Bool, of the stack's shape, and true on real values.
  Tensor mask;
  /// Int64: `[items]` for items of rank 1, else `[items, rank]`.
  Tensor lengths;
  /// The positions of the items that `Overlong::KeepStart` cut, and the elements that they lost.
  std::vector<std::size_t> truncated_items;
  std::int64_t truncated_elements = 0;
};

struct Stacked {
  /// `NotInit` if any item is.
  Tensor tensor;
  /// Set if there was a `Padding` and the items have rank 1 or more.
  std::optional<RealValues> real_values;
};

/// A tensor, or named groups nested to any depth.
class TensorGroup {
 public:
  struct Member;

  TensorGroup(Tensor tensor);  // NOLINT(*-explicit-constructor)
  explicit TensorGroup(Stacked stacked);
  /// Throws `Error` if two members have one name.
  explicit TensorGroup(std::vector<Member> members);

  [[nodiscard]] bool is_tensor() const noexcept { return tensor_.has_value(); }
  /// Throws `Error` unless `is_tensor`.
  [[nodiscard]] const Tensor& tensor() const;
  /// The mask and the lengths of a batch's tensor that was padded; else null.
  [[nodiscard]] const RealValues* real_values() const noexcept { return real_values_.get(); }
  /// Empty for a tensor.
  [[nodiscard]] const std::vector<Member>& members() const noexcept { return members_; }
  /// Throws `Error` if there is no such member.
  [[nodiscard]] const TensorGroup& at(std::string_view name) const;

 private:
  std::optional<Tensor> tensor_;
  std::shared_ptr<const RealValues> real_values_;
  std::vector<Member> members_;
};

struct TensorGroup::Member {
  std::string name;
  TensorGroup group;
};

/// Turns items into batches. It has no state, and its results are lazy: they share the items'
/// storage, and values move only when they are read or saved.
class BatchStacker {
 public:
  struct Item {
    TensorGroup input;
    TensorGroup target;
  };

  /// Has the names and the nesting of each item.
  struct Batch {
    TensorGroup input;
    TensorGroup target;
  };

  /// The tensors that all items hold under one name.
  struct Field {
    std::string name;
    std::vector<Tensor> items;
    /// These are as in `StackOptions`. A dtype takes the place of `BatchOptions::casts`.
    std::optional<DType> dtype;
    std::function<ItemOrigin(std::size_t item)> origin_of;
    std::shared_ptr<CastCounter> cast_counter;
  };

  // Each `batch` stacks name by name, and gives a padded tensor its `real_values`. It throws an
  // `Error` that names the field and the item if names, dtypes or shapes disagree, and as
  // `apply_casts` does.

  /// For items that are held field by field. The result has a member for each field, in order.
  [[nodiscard]] static TensorGroup batch(std::vector<Field> fields, const BatchOptions& options);
  /// The fields' names start with "input" and "target".
  [[nodiscard]] static Batch batch(const std::vector<Item>& items, const BatchOptions& options);
  /// With one set of options for all fields of each side.
  [[nodiscard]] static Batch batch(const std::vector<Item>& items, TensorLocation location,
                                   const StackOptions& input_options = {},
                                   const StackOptions& target_options = {});

  /// Stacks one field of a batch. The items may have any layout; the result is row-major.
  /// Throws `Error` if there is no item, or if `options` do not make the items agree.
  [[nodiscard]] static Stacked stack(std::vector<Tensor> items, TensorLocation location,
                                     const StackOptions& options = {});
};

}  // namespace tenspect
