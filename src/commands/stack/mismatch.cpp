#include "commands/stack/mismatch.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <optional>
#include <utility>

#include "base/fail.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "commands/stack/majority.hpp"
#include "commands/stack/name_mismatch.hpp"
#include "commands/stack/value_mismatch.hpp"
#include "layout/shape.hpp"
#include "tensor/cast_rules.hpp"
#include "tensor/stack_plan.hpp"

namespace tenspect {
namespace {

/// In a shape's key, the axis along which items are concatenated.
constexpr std::int64_t kAnyItemExtent = -1;

std::string shape_key_text(const Shape& key) {
  std::vector<std::string> extents;
  for (const std::int64_t extent : key) {
    extents.push_back(extent == kAnyItemExtent ? "*" : std::to_string(extent));
  }
  return "[" + joined(extents, ", ") + "]";
}

/// The majority's dtype if it holds every item's type, or else the narrowest that does. No type
/// holds both int64 and float64, or int64 and uint64, so there the values decide.
std::optional<DType> dtype_that_holds_all(const Majority& majority, const ItemField& field) {
  for (const DType to :
       {static_cast<DType>(majority.largest().key[0]), DType::Int16, DType::Int32, DType::Int64,
        DType::Float32, DType::Float64, DType::Complex64, DType::Complex128}) {
    if (kind_of(to) != DTypeKind::Quantised &&
        std::ranges::all_of(majority.groups(), [&](const Majority::Group& group) {
          return holds_every_value(static_cast<DType>(group.key[0]), to);
        })) {
      return to;
    }
  }
  const bool are_integers = std::ranges::all_of(field.samples, [](const Tensor& tensor) {
    return kind_of(tensor.dtype()) < DTypeKind::Float;
  });
  for (const DType to : are_integers ? std::array{DType::Int64, DType::UInt64}
                                     : std::array{DType::Float64, DType::Complex128}) {
    if (std::ranges::all_of(field.column->blocks(), [&](const ItemBlock& block) {
          return survives_cast(block.values(), to);
        })) {
      return to;
    }
  }
  return std::nullopt;
}

/// The axis on which two shapes differ as numbers of channels do, if they do: grey, RGB and RGBA on
/// an image's first or last axis, or mono and stereo beside a long axis of samples.
std::optional<std::size_t> odd_channel_axis(const Shape& shape, const Shape& usual) {
  constexpr std::int64_t kLeastSamples = 64;
  const std::size_t rank = usual.size();
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const auto [few, many] = std::minmax(shape[axis], usual[axis]);
    const bool is_colour =
        rank >= 3 && (axis + 3 == rank || axis + 1 == rank) &&
        (few == 1 ? many == 3 || many == 4
                  : few == 3 && many == 4 &&
                        std::ranges::count(usual, 3) + std::ranges::count(shape, 3) == 1);
    const bool is_sound = rank == 2 && few == 1 && many == 2 && usual[1 - axis] >= kLeastSamples;
    if (is_colour || is_sound) {
      return axis;
    }
  }
  return std::nullopt;
}

bool is_permuted(const Shape& shape, const Shape& usual) {
  return shape != usual && std::ranges::is_permutation(shape, usual);
}

/// Compares the tensors of one field.
class FieldAudit {
 public:
  FieldAudit(const ItemSet& items, const ItemField& field, const FieldOptions& options)
      : items_(items), field_(field), options_(options) {}

  void add_mismatches_to(std::vector<Mismatch>& mismatches) const {
    const auto add = [&](std::optional<Mismatch> mismatch, const char* aspect) {
      if (mismatch) {
        mismatch->aspect = aspect;
        mismatch->field = field_.name;
        mismatches.push_back(std::move(*mismatch));
      }
    };
    add(compare_dtypes(), "dtype");
    const Majority ranks = majority_by([](const Tensor& tensor) {
      return Majority::Key{static_cast<std::int64_t>(tensor.rank())};
    });
    const auto rank = static_cast<std::size_t>(ranks.largest().key[0]);
    const std::size_t axis =
        in_context({}, field_.name, [&] { return joining_axis(options_.stack, rank); });
    if (!options_.stack.padding) {
      add(compare_shapes(rank, axis), "shape");
    } else if (!ranks.is_unanimous()) {
      add(compare_ranks(ranks), "rank");
    } else if (rank > 0) {
      add(compare_lengths(*options_.stack.padding), "length");
    }
  }

 private:
  /// Gives nothing for an item that has no say.
  using KeyOf = std::function<std::optional<Majority::Key>(const Tensor&)>;

  [[nodiscard]] Majority majority_of_all(const KeyOf& key_of) const {
    Majority majority(items_.origins, field_.name);
    // An item is mostly like the one before.
    std::optional<Majority::Key> key;
    ItemRun last;
    for (std::size_t item = 0; item < items_.origins->size(); ++item) {
      const ItemRun run = field_.column->find(item);
      if (run.block == nullptr) {
        continue;
      }
      if (run.block != last.block || run.block->length(run.row) != last.block->length(last.row)) {
        key = key_of(run.block->tensor(run.row));
      }
      last = run;
      if (key) {
        majority.add(item, *key);
      }
    }
    return majority;
  }

  /// Where the samples agree, so do all items, and the result has only its key.
  [[nodiscard]] Majority majority_by(const KeyOf& key_of) const {
    Majority majority(items_.origins, field_.name);
    for (const Tensor& sample : field_.samples) {
      if (const auto key = key_of(sample)) {
        majority.appoint(*key);
      }
    }
    return majority.is_unanimous() ? majority : majority_of_all(key_of);
  }

  [[nodiscard]] Tensor first_of(const Majority::Group& group) const {
    return field_.column->tensor(group.items.front());
  }

  /// "cannot stack float32 [3, 64, 63]", for the group's first tensor.
  [[nodiscard]] std::string refusal_text(const Majority::Group& group) const {
    const Tensor tensor = first_of(group);
    return fmt::format("cannot {} {} {}", is_concatenating() ? "concatenate" : "stack",
                       tensor.dtype_name(), list_text(tensor.shape()));
  }

  [[nodiscard]] bool is_concatenating() const {
    return options_.stack.joining == Joining::ExistingAxis;
  }

  [[nodiscard]] std::optional<Mismatch> compare_dtypes() const {
    const Majority majority = majority_by([&](const Tensor& tensor) {
      const std::optional<DType> dtype = options_.dtype_of(tensor);
      return dtype ? std::optional(Majority::Key{static_cast<std::int64_t>(*dtype)}) : std::nullopt;
    });
    if (majority.is_unanimous()) {
      return std::nullopt;
    }
    const auto name_in = [](const Majority::Group& group) {
      return std::string(name_of(static_cast<DType>(group.key[0])));
    };
    const std::optional<DType> common = dtype_that_holds_all(majority, field_);
    Mismatch mismatch = majority.mismatch([&](const Majority::Group& group) {
      return ItemGroup{
          name_in(group),
          {},
          fmt::format("{}: the dtype is {}, and {} in {}{}", refusal_text(group), name_in(group),
                      name_in(majority.largest()), majority.largest_text(),
                      common ? "" : " (no dtype is sure to hold all their values)")};
    });
    if (common) {
      mismatch.fix = {setting_for(items_, field_, "cast", name_of(*common))};
      mismatch.remedy = {"{} holds all their values; nothing is promoted without it.",
                         mismatch.fix};
    }
    return mismatch;
  }

  [[nodiscard]] ItemGroup odd_rank(const Majority& majority, const Majority::Group& group) const {
    const Tensor tensor = first_of(group);
    const Tensor usual = first_of(majority.largest());
    const std::string advice = tensor.element_count() == usual.element_count()
                                   ? "reshape it to " + list_text(usual.shape())
                                   : "padding adds no axis: reshape it or leave it out";
    return {fmt::format("rank {}", tensor.rank()), fmt::format("rank is {}", tensor.rank()),
            fmt::format("{}: the rank is {}, and {} in {} ({})", refusal_text(group), tensor.rank(),
                        usual.rank(), majority.largest_text(), advice)};
  }

  [[nodiscard]] Mismatch compare_ranks(const Majority& ranks) const {
    Mismatch mismatch = ranks.mismatch([&](const Majority::Group& group) {
      ItemGroup described = odd_rank(ranks, group);
      described.difference = "such as " + list_text(first_of(group).shape());
      return described;
    });
    mismatch.remedy.pattern = kRankRemedy;
    return mismatch;
  }

  [[nodiscard]] ItemGroup odd_extents(const Majority& majority,
                                      const Majority::Group& group) const {
    const Shape& usual = majority.largest().key;
    std::vector<std::string> axes;
    std::vector<std::string> extents;
    std::vector<std::string> usual_extents;
    for (std::size_t axis = 0; axis < usual.size(); ++axis) {
      if (group.key[axis] != usual[axis]) {
        axes.push_back(std::to_string(axis));
        extents.push_back(std::to_string(group.key[axis]));
        usual_extents.push_back(std::to_string(usual[axis]));
      }
    }
    const std::string difference =
        axes.size() == 1 ? fmt::format("axis {} is {}", axes[0], extents[0])
                         : fmt::format("axes {} are {}", joined(axes, ", "), joined(extents, "x"));
    std::string cause;
    if (is_permuted(group.key, usual)) {
      cause = "its axes look permuted";
    } else if (const auto axis = odd_channel_axis(group.key, usual)) {
      cause = fmt::format("it looks like {} in place of {}",
                          count_text(group.key[*axis], "channel"), usual[*axis]);
    }
    return {{},
            cause.empty() ? difference : cause,
            fmt::format("{}: {}, and {} in {}{}", refusal_text(group), difference,
                        joined(usual_extents, "x"), majority.largest_text(),
                        cause.empty() ? "" : " (" + cause + ")")};
  }

  [[nodiscard]] std::optional<Mismatch> compare_shapes(std::size_t rank, std::size_t axis) const {
    const Majority majority = majority_by([&](const Tensor& tensor) {
      Shape key = tensor.shape();
      if (is_concatenating() && key.size() == rank) {
        key[axis] = kAnyItemExtent;
      }
      return key;
    });
    if (majority.is_unanimous()) {
      return std::nullopt;
    }
    Mismatch mismatch = majority.mismatch([&](const Majority::Group& group) {
      ItemGroup described = group.key.size() == majority.largest().key.size()
                                ? odd_extents(majority, group)
                                : odd_rank(majority, group);
      described.form = shape_key_text(group.key);
      return described;
    });
    add_shape_remedies(majority, mismatch);
    return mismatch;
  }

  /// Padding is advised only for items that are plainly of different sizes. For any other odd item
  /// it would hide a mistake.
  void add_shape_remedies(const Majority& majority, Mismatch& mismatch) const {
    const Shape& usual = majority.largest().key;
    Shape longest = usual;
    std::vector<bool> is_ragged(usual.size());
    for (const Majority::Group& group : majority.groups()) {
      if (group.key.size() != usual.size()) {
        mismatch.remedy.pattern = kRankRemedy;
        return;
      }
      for (std::size_t axis = 0; axis < usual.size(); ++axis) {
        longest[axis] = std::max(longest[axis], group.key[axis]);
        is_ragged[axis] = is_ragged[axis] || group.key[axis] != usual[axis];
      }
    }
    if (std::ranges::any_of(majority.groups(), [&](const Majority::Group& group) {
          return is_permuted(group.key, usual) || odd_channel_axis(group.key, usual);
        })) {
      mismatch.remedy.pattern = "Padding would hide that: convert those items, or leave them out.";
      return;
    }
    mismatch.fix = {is_additive_mask(field_) ? Setting{"pad", escape_glob(field_.name) + "=-inf"}
                                             : setting_for(items_, field_, "pad", "0")};
    mismatch.remedy = {"{} pads them to " + shape_key_text(longest) + ".", mismatch.fix};
    if (std::count(is_ragged.begin(), is_ragged.end(), true) == 1 && !is_concatenating()) {
      const auto axis = std::find(is_ragged.begin(), is_ragged.end(), true) - is_ragged.begin();
      mismatch.alternative = {"{} {} joins them end to end.",
                              {{"concat", ""}, {"axis", std::to_string(axis)}}};
    }
  }

  [[nodiscard]] std::optional<Mismatch> compare_lengths(const Padding& padding) const {
    if (!padding.length || padding.overlong != Overlong::Refuse) {
      return std::nullopt;
    }
    const std::int64_t limit = *padding.length;
    std::int64_t longest = limit;
    for (const Tensor& sample : field_.samples) {
      longest = std::max(longest, sample.shape()[0]);
    }
    if (longest == limit) {
      return std::nullopt;
    }
    // The items that fit are one group, whose key is the limit.
    Majority majority = majority_of_all(
        [&](const Tensor& tensor) { return Majority::Key{std::max(tensor.shape()[0], limit)}; });
    majority.appoint({limit});
    Mismatch mismatch = majority.mismatch([&](const Majority::Group& group) {
      const std::int64_t length = group.key[0];
      return ItemGroup{fmt::format("{}{}", length == limit ? "up to " : "", length),
                       fmt::format("{} too long", length - limit),
                       fmt::format("{}: axis 0 is {}, more than the padded length {}",
                                   refusal_text(group), length, limit)};
    });
    mismatch.fix = {{"pad_to", std::to_string(longest)}};
    mismatch.remedy = {"{} fits them all.", mismatch.fix};
    return mismatch;
  }

  static constexpr std::string_view kRankRemedy =
      "Nothing here changes a rank: reshape those items, or leave them out.";

  const ItemSet& items_;
  const ItemField& field_;
  const FieldOptions& options_;
};

}  // namespace

std::vector<Mismatch> find_mismatches(const ItemSet& items, std::span<const FieldOptions> options) {
  std::vector<Mismatch> mismatches;
  for (const ItemField& field : items.fields) {
    if (auto values = find_value_mismatch(items, field)) {
      mismatches.push_back(std::move(*values));
    }
  }
  // An item with a bad value would also seem to lack that field.
  if (auto names = mismatches.empty() ? find_name_mismatch(items) : std::nullopt) {
    mismatches.push_back(std::move(*names));
  }
  for (std::size_t field = 0; field < items.fields.size(); ++field) {
    FieldAudit(items, items.fields[field], options[field]).add_mismatches_to(mismatches);
  }
  return mismatches;
}

}  // namespace tenspect
