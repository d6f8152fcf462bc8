#include "commands/stack/mismatch.hpp"

#include <algorithm>
#include <utility>

#include "base/fail.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "commands/stack/ballot.hpp"
#include "commands/stack/name_mismatch.hpp"
#include "layout/dtype_table.hpp"
#include "layout/shape.hpp"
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

/// Whether a cast keeps the kind and the range of every value, and integers whole. The widest
/// types count as doing so, for want of better.
bool cast_keeps_values(DType from, DType to) {
  const auto from_bytes = static_cast<std::int64_t>(unpacked_width(from));
  const auto to_bytes = static_cast<std::int64_t>(unpacked_width(part_dtype(to)));
  if (kind_of(to) == DTypeKind::Quantised) {
    return false;
  }
  if (from == to || from == DType::Bool) {
    return true;
  }
  if (is_integer(to)) {
    const bool keeps_sign = kind_of(to) == DTypeKind::Signed || kind_of(to) == kind_of(from);
    return is_integer(from) && keeps_sign && (to_bytes > from_bytes || to == DType::Int64);
  }
  if (is_integer(from)) {
    return to_bytes >= std::clamp<std::int64_t>(2 * from_bytes, 4, 8);
  }
  return to_bytes >= 4 &&
         (kind_of(from) != DTypeKind::Complex || kind_of(to) == DTypeKind::Complex);
}

/// The majority's dtype if it suits every item, or else the narrowest that does.
DType common_dtype_to_suggest(const Ballot& ballot) {
  for (const DType to : {static_cast<DType>(ballot.majority().key[0]), DType::Int16, DType::Int32,
                         DType::Int64, DType::Float32, DType::Float64, DType::Complex64}) {
    if (std::all_of(ballot.groups().begin(), ballot.groups().end(),
                    [&](const Ballot::Group& group) {
                      return cast_keeps_values(static_cast<DType>(group.key[0]), to);
                    })) {
      return to;
    }
  }
  return DType::Complex128;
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
    const Ballot ranks = ballot_on(
        [](const Tensor& tensor) { return Ballot::Key{static_cast<std::int64_t>(tensor.rank())}; });
    const auto rank = static_cast<std::size_t>(ranks.majority().key[0]);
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
  [[nodiscard]] Ballot empty_ballot() const {
    return Ballot([this](std::size_t row) { return items_.origin_of(field_, row); });
  }

  [[nodiscard]] Ballot ballot_on(const std::function<Ballot::Key(const Tensor&)>& key_of) const {
    Ballot ballot = empty_ballot();
    for (std::size_t row = 0; row < field_.tensors.size(); ++row) {
      ballot.add(row, key_of(field_.tensors[row]));
    }
    return ballot;
  }

  /// `flag VALUE`, with the field's name where there are others that it must not touch.
  [[nodiscard]] std::string flag_text(std::string_view flag, std::string_view value) const {
    const std::string name = items_.fields.size() == 1 ? "" : escape_glob(field_.name) + "=";
    return fmt::format("{} {}", flag, shell_word(name + std::string(value)));
  }

  /// "cannot stack float32 [3, 64, 63]", for the group's first tensor.
  [[nodiscard]] std::string refusal_text(const Ballot::Group& group) const {
    const Tensor& tensor = field_.tensors[group.rows.front()];
    return fmt::format("cannot {} {} {}", is_concatenating() ? "concatenate" : "stack",
                       tensor.dtype_name(), list_text(tensor.shape()));
  }

  [[nodiscard]] bool is_concatenating() const {
    return options_.stack.joining == Joining::ExistingAxis;
  }

  [[nodiscard]] std::optional<Mismatch> compare_dtypes() const {
    Ballot ballot = empty_ballot();
    for (std::size_t row = 0; row < field_.tensors.size(); ++row) {
      if (const auto dtype = options_.item_dtypes[row]) {
        ballot.add(row, {static_cast<std::int64_t>(*dtype)});
      }
    }
    if (ballot.is_unanimous()) {
      return std::nullopt;
    }
    const auto name_in = [](const Ballot::Group& group) {
      return std::string(name_of(static_cast<DType>(group.key[0])));
    };
    const std::string flag = flag_text("--cast", name_of(common_dtype_to_suggest(ballot)));
    Mismatch mismatch = ballot.mismatch([&](const Ballot::Group& group) {
      return ItemGroup{
          name_in(group),
          {},
          fmt::format("{}: the dtype is {}, and {} in {} (add {})", refusal_text(group),
                      name_in(group), name_in(ballot.majority()), ballot.majority_text(), flag)};
    });
    mismatch.remedies.push_back(flag + " converts them all; nothing is promoted without it.");
    return mismatch;
  }

  [[nodiscard]] ItemGroup odd_rank(const Ballot& ballot, const Ballot::Group& group) const {
    const Tensor& tensor = field_.tensors[group.rows.front()];
    const Tensor& usual = field_.tensors[ballot.majority().rows.front()];
    const std::string advice =
        tensor.element_count() == usual.element_count()
            ? "reshape it with reshape-plan --to " + shell_word(list_text(usual.shape()))
            : "padding adds no axis: reshape it or leave it out";
    return {fmt::format("rank {}", tensor.rank()), fmt::format("rank is {}", tensor.rank()),
            fmt::format("{}: the rank is {}, and {} in {} ({})", refusal_text(group), tensor.rank(),
                        usual.rank(), ballot.majority_text(), advice)};
  }

  [[nodiscard]] Mismatch compare_ranks(const Ballot& ranks) const {
    Mismatch mismatch = ranks.mismatch([&](const Ballot::Group& group) {
      ItemGroup described = odd_rank(ranks, group);
      described.difference = "such as " + list_text(field_.tensors[group.rows.front()].shape());
      return described;
    });
    mismatch.remedies.emplace_back(kRankRemedy);
    return mismatch;
  }

  [[nodiscard]] ItemGroup odd_extents(const Ballot& ballot, const Ballot::Group& group) const {
    const Shape& usual = ballot.majority().key;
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
    const bool is_permuted = std::is_permutation(usual.begin(), usual.end(), group.key.begin());
    return {{},
            is_permuted ? "the axes look permuted" : difference,
            fmt::format("{}: {}, and {} in {} ({}add {})", refusal_text(group), difference,
                        joined(usual_extents, "x"), ballot.majority_text(),
                        is_permuted ? "its axes look permuted; if they are not, " : "",
                        flag_text("--pad", "0"))};
  }

  [[nodiscard]] std::optional<Mismatch> compare_shapes(std::size_t rank, std::size_t axis) const {
    const Ballot ballot = ballot_on([&](const Tensor& tensor) {
      Shape key = tensor.shape();
      if (is_concatenating() && key.size() == rank) {
        key[axis] = kAnyItemExtent;
      }
      return key;
    });
    if (ballot.is_unanimous()) {
      return std::nullopt;
    }
    Mismatch mismatch = ballot.mismatch([&](const Ballot::Group& group) {
      ItemGroup described = group.key.size() == ballot.majority().key.size()
                                ? odd_extents(ballot, group)
                                : odd_rank(ballot, group);
      described.form = shape_key_text(group.key);
      return described;
    });
    mismatch.remedies = shape_remedies(ballot);
    return mismatch;
  }

  [[nodiscard]] std::vector<std::string> shape_remedies(const Ballot& ballot) const {
    const Shape& usual = ballot.majority().key;
    Shape longest = usual;
    std::vector<bool> is_ragged(usual.size());
    bool has_odd_rank = false;
    for (const Ballot::Group& group : ballot.groups()) {
      has_odd_rank = has_odd_rank || group.key.size() != usual.size();
      for (std::size_t axis = 0; axis < usual.size() && group.key.size() == usual.size(); ++axis) {
        longest[axis] = std::max(longest[axis], group.key[axis]);
        is_ragged[axis] = is_ragged[axis] || group.key[axis] != usual[axis];
      }
    }
    std::vector<std::string> remedies;
    if (has_odd_rank) {
      remedies.emplace_back(kRankRemedy);
    }
    const auto ragged_axes = std::count(is_ragged.begin(), is_ragged.end(), true);
    if (ragged_axes > 0) {
      remedies.push_back(
          fmt::format("{} pads them to {}.", flag_text("--pad", "0"), shape_key_text(longest)));
    }
    if (ragged_axes == 1 && !has_odd_rank && !is_concatenating() && items_.fields.size() == 1) {
      remedies.push_back(
          fmt::format("--concat --axis {} joins them end to end.",
                      std::find(is_ragged.begin(), is_ragged.end(), true) - is_ragged.begin()));
    }
    return remedies;
  }

  [[nodiscard]] std::optional<Mismatch> compare_lengths(const Padding& padding) const {
    if (!padding.length || padding.overlong != Overlong::Refuse) {
      return std::nullopt;
    }
    const std::int64_t limit = *padding.length;
    // The items that fit are one group, whose key is the limit.
    Ballot ballot = ballot_on(
        [&](const Tensor& tensor) { return Ballot::Key{std::max(tensor.shape()[0], limit)}; });
    std::int64_t longest = limit;
    for (const Ballot::Group& group : ballot.groups()) {
      longest = std::max(longest, group.key[0]);
    }
    if (longest == limit) {
      return std::nullopt;
    }
    ballot.appoint({limit});
    Mismatch mismatch = ballot.mismatch([&](const Ballot::Group& group) {
      const std::int64_t length = group.key[0];
      return ItemGroup{
          fmt::format("{}{}", length == limit ? "up to " : "", length),
          fmt::format("{} too long", length - limit),
          fmt::format("{}: axis 0 is {}, more than --pad-to {} (add --truncate, or --pad-to {})",
                      refusal_text(group), length, limit, longest)};
    });
    mismatch.remedies = {fmt::format("--truncate keeps the first {} of each.", limit),
                         fmt::format("--pad-to {} fits them all.", longest)};
    return mismatch;
  }

  static constexpr std::string_view kRankRemedy =
      "No flag changes a rank: reshape those items with reshape-plan -o, or leave them out.";

  const ItemSet& items_;
  const ItemField& field_;
  const FieldOptions& options_;
};

}  // namespace

std::vector<Mismatch> find_mismatches(const ItemSet& items, std::span<const FieldOptions> options) {
  std::vector<Mismatch> mismatches;
  if (auto names = find_name_mismatch(items)) {
    mismatches.push_back(std::move(*names));
  }
  for (std::size_t field = 0; field < items.fields.size(); ++field) {
    FieldAudit(items, items.fields[field], options[field]).add_mismatches_to(mismatches);
  }
  return mismatches;
}

}  // namespace tenspect
