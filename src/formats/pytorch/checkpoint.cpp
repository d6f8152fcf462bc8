#include "formats/pytorch/checkpoint.hpp"

#include <algorithm>
#include <deque>
#include <optional>
#include <utility>
#include <vector>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "formats/pytorch/pickle_members.hpp"
#include "formats/pytorch/pickle_numbers.hpp"
#include "formats/pytorch/torch_tensor.hpp"

namespace tenspect {
namespace {

// A value is walked once for each path to it, and shared references can make those many.
constexpr Limit kPickleWorkLimit{
    "pickle work (steps through shared references, beyond 8 for each value)", 2'000'000};
/// A step stands for about 16 bytes of memory. A pickle that shares nothing stays within these.
constexpr std::int64_t kFreeStepsPerValue = 8;
constexpr std::int64_t kStepsPerTensor = 16;
constexpr std::int64_t kBytesPerStep = 16;

constexpr Limit kParsingLimit{"opcodes in a zip file's pickles, beyond 8 for each of its bytes",
                              24'000'000};
constexpr std::int64_t kFreeOpcodesPerByte = 8;

class CheckpointWalker {
 public:
  CheckpointWalker(const Pickle& pickle, const TorchStorages& storages, PickleSpending& spending,
                   Saves& saves)
      : pickle_(pickle),
        saves_(saves),
        spending_(spending),
        tensors_(storages),
        metadata_(pickle, spending.metadata),
        holds_tensor_(pickle.leads_to(is_pickled_tensor)),
        is_open_(pickle.value_count()),
        is_seen_(pickle.value_count()),
        is_read_(pickle.value_count()) {}

  void run(const std::string& prefix) && {
    spend(-kFreeStepsPerValue *
          static_cast<std::int64_t>(pickle_.value_count() + pickle_.reference_count()));
    named_.push_back({prefix, pickle_.root(), MemberRole::Content});
    visit(prefix, pickle_.root(), MemberRole::Content, 0);
    // Last, so that a tensor gets its proper name before an internal one is tried.
    visit_internals();
    add_strays(prefix);
    finish_metadata();
    add_pickled_numbers(pickle_, named_, std::move(is_read_), spending_.number_steps, saves_);
  }

 private:
  /// An object array is only a container if each item holds a tensor. So is the one that `np.save`
  /// wraps a file's content in, if any does.
  [[nodiscard]] bool is_leaf(PickleValue value) {
    if (!is_pickled_tensor(value)) {
      return false;
    }
    const std::optional<PickledObjects> objects = pickled_object_array(value);
    if (!objects || !holds_tensor_[objects->list.id()]) {
      return true;
    }
    const PickleList items = objects->list.items();
    for (std::size_t i = 0; i < items.size() && value.id() != pickle_.root().id(); ++i) {
      spend(1);
      if (!holds_tensor_[items[i].id()]) {
        return true;
      }
    }
    return false;
  }

  void visit_internals() {
    for (; !internals_.empty(); internals_.pop_front()) {
      visit(internals_.front().key, internals_.front().value, MemberRole::Internal, 0);
    }
  }

  /// The tensors that no name leads to: in a dict's key, say, or put into a closure by a call whose
  /// result is dropped. Going backwards meets a parameter before the tensor that it wraps; calls go
  /// first because an array's state comes after the array.
  void add_strays(const std::string& prefix) {
    std::int64_t count = 0;
    for (const PickleKind kind :
         {PickleKind::Object, PickleKind::Sequence, PickleKind::Persistent}) {
      for (auto id = static_cast<PickleId>(pickle_.value_count()); id-- > 0;) {
        const PickleValue value(pickle_, id);
        if (holds_tensor_[id] && !is_read_[id] && !is_seen_[id] && value.kind() == kind &&
            is_leaf(value)) {
          visit(join_name(prefix, fmt::format("unnamed.{}", count++)), value, MemberRole::Internal,
                0);
          visit_internals();
        }
      }
    }
  }

  void spend(std::int64_t steps) {
    spending_.tensor_steps += steps;
    require_within(kPickleWorkLimit, spending_.tensor_steps);
  }

  void visit(const std::string& name, PickleValue value, MemberRole role, std::int64_t depth) {
    if (!holds_tensor_[value.id()]) {
      if (role == MemberRole::Content) {
        metadata_.add(name, value);
      }
      return;
    }
    if (is_open_[value.id()] || (role == MemberRole::Internal && is_seen_[value.id()])) {
      return;
    }
    require_within(kNestingLimit, depth);
    require_within(kNameLimit, std::ssize(name));
    is_seen_[value.id()] = true;
    if (is_leaf(value)) {
      add_tensor(name, value);
      return;
    }
    if (const std::optional<PickledObjects> objects = pickled_object_array(value)) {
      is_seen_[objects->state.id()] = true;
    }
    is_open_[value.id()] = true;
    for_each_member(value, [&](const PickleMember& member) {
      std::string member_name = join_name(name, member.key);
      spend(1 + std::ssize(member_name) / kBytesPerStep);
      // A queue instead of recursion, since internal objects may form chains of any length.
      if (member.role == MemberRole::Internal ||
          (role == MemberRole::Internal && depth == kNestingLimit.maximum)) {
        put_off(std::move(member_name), member.value);
      } else {
        visit(member_name, member.value, std::max(role, member.role), depth + 1);
      }
      return true;
    });
    is_open_[value.id()] = false;
  }

  void put_off(std::string name, PickleValue value) {
    if (holds_tensor_[value.id()] && !is_seen_[value.id()]) {
      internals_.push_back({std::move(name), value, MemberRole::Internal});
    }
  }

  void add_tensor(const std::string& name, PickleValue value) {
    PickledTensor tensor = in_context({}, name, [&] { return tensors_.describe(value); });
    for (NpyTensor& part : tensor.parts) {
      std::string part_name = join_name(name, part.field);
      spend(kStepsPerTensor + std::ssize(part_name) / kBytesPerStep +
            static_cast<std::int64_t>(part.descriptor.layout.rank()));
      saves_.add(std::move(part_name), std::move(part.descriptor));
    }
    std::vector<PickleValue> attached;
    for (const PickleValue attachment : tensor.attachments) {
      for (const PickleValue part : parts_of_state(attachment)) {
        spend(1 + std::ssize(name) / kBytesPerStep);
        put_off(name, part);
        if (!is_read_[part.id()]) {
          named_.push_back({name, part, MemberRole::Internal});
          attached.push_back(part);
          is_read_[part.id()] = true;
        }
      }
    }
    // All that went into the tensor is read; the marks just set keep its attachments out of that.
    mark_reachable(value, is_read_);
    for (const PickleValue part : attached) {
      is_read_[part.id()] = false;
    }
  }

  void finish_metadata() {
    if (const Limit* limit = metadata_.passed_limit()) {
      saves_.index().add_note(fmt::format("some metadata is left out: the limit on {} is {}",
                                          limit->subject, count_text(limit->maximum)));
    }
    for (MetadataEntry& entry : std::move(metadata_).take()) {
      saves_.index().add_metadata(entry.key.empty() ? "value" : std::move(entry.key),
                                  std::move(entry.value));
    }
  }

  const Pickle& pickle_;
  Saves& saves_;
  PickleSpending& spending_;
  TorchTensorReader tensors_;
  PickleMetadata metadata_;
  // These four are by id. Meeting an open value again is a cycle.
  std::vector<bool> holds_tensor_;
  std::vector<bool> is_open_;
  std::vector<bool> is_seen_;
  std::vector<bool> is_read_;
  // The keys of these two are whole names.
  std::deque<PickleMember> internals_;
  std::vector<PickleMember> named_;
};

}  // namespace

void PickleSpending::spend_on_parsing(std::int64_t steps) {
  parsing_steps += steps;
  require_within(kParsingLimit, parsing_steps - kFreeOpcodesPerByte * file_bytes);
}

void add_checkpoint(const Pickle& pickle, const TorchStorages& storages, const std::string& prefix,
                    PickleSpending& spending, Saves& saves) {
  CheckpointWalker(pickle, storages, spending, saves).run(prefix);
}

}  // namespace tenspect
