#include "formats/pytorch/pickle_numbers.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <variant>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "formats/pytorch/pickle_bytes.hpp"
#include "formats/pytorch/pickle_scalar.hpp"
#include "formats/pytorch/pickled_numpy.hpp"

namespace tenspect {
namespace {

/// A named number takes about 400 bytes, so this is 80 MB. Past the limit, numbers are pooled and
/// none is lost.
constexpr Limit kNumberNameLimit{"steps to name a pickle's numbers", 200'000};
/// A name's length costs a step for each so many bytes, and a repeated list one for so many items.
constexpr std::int64_t kNameBytesPerStep = 64;
constexpr std::int64_t kItemsPerStep = 16;
constexpr std::string_view kPoolName = "other_numbers";

/// Whether bytes have the size of a UUID, an MD5 or a SHA digest. Two zeros in a row are rare in
/// one, and are in every usual NaN, infinity, round float and small integer.
bool looks_like_digest(const ByteRange& bytes) {
  constexpr auto kSizes = std::to_array<std::int64_t>({16, 20, 28, 32, 48, 64});
  return std::ranges::find(kSizes, bytes.size_bytes) != kSizes.end() &&
         bytes.source->read_string(bytes.offset_bytes, bytes.size_bytes)
                 .find(std::string_view("\0\0", 2)) == std::string::npos;
}

/// Its bytes stand for something other than numbers.
bool is_date_text_or_code(PickleValue value) {
  if (value.kind() != PickleKind::Object) {
    return false;
  }
  const std::string name = value.name();
  return name.starts_with("datetime.") || name == "dill._dill._create_code" ||
         name.ends_with(".CodeType") || is_pickled_numpy_label(value);
}

enum class BytesPlace : std::uint8_t { ByThemselves, InCall };

class NumberCollector {
 public:
  NumberCollector(const Pickle& pickle, std::vector<bool> is_read, std::int64_t& steps,
                  Saves& saves)
      : pickle_(pickle),
        saves_(saves),
        steps_(steps),
        is_read_(std::move(is_read)),
        is_open_(pickle.value_count()),
        is_seen_(pickle.value_count()) {}

  void run(std::span<const PickleMember> named) && {
    for (const PickleMember& member : named) {
      visit(member.key, member.value, member.role, BytesPlace::ByThemselves, 0);
    }
    // A call comes after its arguments, so going backwards meets `complex(1, 2)` before its parts.
    for (auto id = static_cast<PickleId>(pickle_.value_count()); id-- > 0;) {
      if (!is_read_[id] && !is_seen_[id]) {
        pool({pickle_, id}, MemberRole::Internal);
      }
    }
    add(join_name(named.front().key, kPoolName), pool_, {std::ssize(pool_)});
  }

 private:
  [[nodiscard]] bool spend(std::int64_t steps) {
    steps_ += steps;
    return steps_ <= kNumberNameLimit.maximum;
  }

  /// The integers inside a module or a library's object are versions, flags and sizes.
  static bool is_value(const Scalar& number, MemberRole role) {
    return role == MemberRole::Content || std::holds_alternative<double>(number) ||
           std::holds_alternative<Complex>(number);
  }

  void visit(const std::string& name, PickleValue value, MemberRole role, BytesPlace place,
             std::int64_t depth) {
    if (const std::optional<Scalar> number = pickled_number(value)) {
      mark_reachable(value, is_seen_);
      if (is_value(*number, role)) {
        add(name, {&*number, 1}, {});
      }
      return;
    }
    const bool is_repeat = is_seen_[value.id()];
    if (is_read_[value.id()] || is_open_[value.id()] ||
        (is_repeat && role != MemberRole::Content) || account_for_data(name, value, place)) {
      return;
    }
    const bool is_affordable = spend(is_repeat ? std::ssize(value.items()) / kItemsPerStep : 0);
    if (!is_affordable || depth > kNestingLimit.maximum ||
        !visit_members(name, value, role, place, depth)) {
      pool_members(value, role);
    }
    is_seen_[value.id()] = true;
  }

  /// Returns false if some members got no name.
  bool visit_members(const std::string& name, PickleValue value, MemberRole role, BytesPlace place,
                     std::int64_t depth) {
    if (value.kind() == PickleKind::Sequence && add_list(name, value.items(), role)) {
      return true;
    }
    if (value.kind() != PickleKind::Sequence) {
      place = value.kind() == PickleKind::Object && value.entries().empty() && value.items().empty()
                  ? BytesPlace::InCall
                  : BytesPlace::ByThemselves;
    }
    bool is_whole = true;
    is_open_[value.id()] = true;
    try {
      for_each_member(value, [&](const PickleMember& member) {
        // A state_dict's tensors cost nothing here, or they would use up the steps of its numbers.
        if (is_read_[member.value.id()] && member.value.kind() == PickleKind::Object &&
            member.key.size() <= 256 && !is_seen_[value.id()]) {
          return true;
        }
        const std::string member_name = join_name(name, member.key);
        is_whole = spend(1 + std::ssize(member_name) / kNameBytesPerStep) &&
                   std::ssize(member_name) < kKiB;
        if (is_whole) {
          visit(member_name, member.value, std::max(role, member.role), place, depth + 1);
        }
        return is_whole;
      });
    } catch (const Error& error) {
      // A key past a limit, in a part that holds no tensor, only costs the names.
      if (error.kind() != ErrorKind::PastLimit) {
        throw;
      }
      is_whole = false;
    }
    is_open_[value.id()] = false;
    return is_whole;
  }

  /// Returns false if an item is not a number.
  bool add_list(const std::string& name, PickleList items, MemberRole role) {
    std::vector<Scalar> numbers;
    for (std::size_t i = 0; i < items.size(); ++i) {
      const std::optional<Scalar> number = pickled_number(items[i]);
      if (!number) {
        return false;
      }
      numbers.push_back(*number);
    }
    for (std::size_t i = 0; i < items.size(); ++i) {
      mark_reachable(items[i], is_seen_);
    }
    if (std::any_of(numbers.begin(), numbers.end(),
                    [&](const Scalar& number) { return is_value(number, role); })) {
      add(name, numbers, {std::ssize(numbers)});
    }
    return true;
  }

  /// Returns false unless `value` is bytes, a reference to something outside, or a known use of
  /// bytes.
  bool account_for_data(const std::string& name, PickleValue value, BytesPlace place) {
    std::string reason;
    if (value.kind() == PickleKind::Persistent) {
      // The legacy format refers to a module's class so.
      const PickleList parts = value.items()[0].items();
      if (parts.empty() || !parts[0].is_text("module")) {
        reason = "it refers to something that was saved outside the pickle";
      }
    } else if (is_pickled_bytes(value) || value.kind() == PickleKind::ByteText) {
      const ByteRange bytes = PickleBytes().of(value);
      if (bytes.size_bytes > 1 && (place == BytesPlace::InCall || !looks_like_digest(bytes)) &&
          content_of_unread(bytes) == SkippedContent::Numbers) {
        reason = fmt::format("{} in a bytes object may be numbers, and only Python can tell",
                             bytes_text(bytes.size_bytes));
      }
    } else if (!is_date_text_or_code(value)) {
      return false;
    }
    mark_reachable(value, is_read_);
    if (!reason.empty()) {
      saves_.index().skip(name, std::move(reason), SkippedContent::Numbers);
    }
    return true;
  }

  /// Returns false if the members of `value` are still to be looked at.
  bool pool(PickleValue value, MemberRole role) {
    const std::optional<Scalar> number = pickled_number(value);
    if (!number) {
      return account_for_data({}, value, BytesPlace::ByThemselves);
    }
    mark_reachable(value, is_seen_);
    if (is_value(*number, role)) {
      pool_.push_back(*number);
    }
    return true;
  }

  /// Without names or recursion, and each value once.
  void pool_members(PickleValue value, MemberRole role) {
    if (is_seen_[value.id()]) {
      return;
    }
    for (std::vector pending{value}; !pending.empty();) {
      const PickleValue parent = pending.back();
      pending.pop_back();
      parent.for_each_child([&](PickleValue child) {
        if (!is_read_[child.id()] && !is_seen_[child.id()] && !is_open_[child.id()] &&
            !pool(child, role)) {
          is_seen_[child.id()] = true;
          pending.push_back(child);
        }
      });
    }
  }

  void add(const std::string& name, std::span<const Scalar> numbers, Shape shape) {
    if (!numbers.empty()) {
      saves_.add_numbers(name.empty() ? "value" : name,
                         describe_numbers(numbers, std::move(shape)));
    }
  }

  const Pickle& pickle_;
  Saves& saves_;
  std::int64_t& steps_;
  // These three are by id. Meeting an open value again is a cycle.
  std::vector<bool> is_read_;
  std::vector<bool> is_open_;
  std::vector<bool> is_seen_;
  std::vector<Scalar> pool_;
};

}  // namespace

void add_pickled_numbers(const Pickle& pickle, std::span<const PickleMember> named,
                         std::vector<bool> is_read, std::int64_t& steps, Saves& saves) {
  NumberCollector(pickle, std::move(is_read), steps, saves).run(named);
}

}  // namespace tenspect
