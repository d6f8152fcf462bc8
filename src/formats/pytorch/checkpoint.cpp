#include "formats/pytorch/checkpoint.hpp"

#include <algorithm>
#include <deque>
#include <optional>
#include <unordered_map>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "formats/pytorch/pickle_members.hpp"
#include "formats/pytorch/pickle_metadata.hpp"
#include "formats/pytorch/torch_tensor.hpp"

namespace tenspect {
namespace {

// A value is walked once for each path to it, and shared references can make those many.
constexpr Limit kPickleWorkLimit{
    "pickle work (steps through shared references, beyond 8 for each value)", 2'000'000};
constexpr std::int64_t kFreeStepsPerValue = 8;
constexpr std::int64_t kStepsPerTensor = 16;

class CheckpointWalker {
 public:
  CheckpointWalker(const Pickle& pickle, const TorchStorages& storages, FileIndex& index)
      : index_(index),
        tensors_(storages),
        metadata_(pickle),
        holds_tensor_(pickle.leads_to(is_pickled_tensor)),
        is_open_(pickle.value_count()),
        is_seen_(pickle.value_count()),
        steps_(-kFreeStepsPerValue *
               static_cast<std::int64_t>(pickle.value_count() + pickle.reference_count())) {}

  void run(PickleValue root, const std::string& prefix, const std::string& stem) && {
    visit(prefix, root, MemberRole::Content, 0);
    // Last, so that a tensor gets its proper name before an internal one is tried.
    for (; !internals_.empty(); internals_.pop_front()) {
      visit(internals_.front().key, internals_.front().value, MemberRole::Internal, 0);
    }
    if (unnamed_ && tensor_count_ == 1) {
      index_.add_unnamed(std::move(*unnamed_));
    } else if (unnamed_) {
      index_.add(unused_name(stem), std::move(*unnamed_));
    }
    finish_metadata();
  }

 private:
  void spend(std::int64_t steps) {
    steps_ += steps;
    require_within(kPickleWorkLimit, steps_);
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
    if (is_pickled_tensor(value)) {
      add_tensor(name, value);
      return;
    }
    is_open_[value.id()] = true;
    for_each_member(value, [&](const PickleMember& member) {
      std::string member_name = join_name(name, member.key);
      spend(1 + std::ssize(member_name) / 16);
      // Internal objects may link to each other in chains of any length.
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
      spend(kStepsPerTensor + std::ssize(part_name) / 16 +
            static_cast<std::int64_t>(part.descriptor.layout.rank()));
      ++tensor_count_;
      if (part_name.empty() && !unnamed_) {
        unnamed_ = std::move(part.descriptor);
      } else {
        index_.add(unused_name(std::move(part_name)), std::move(part.descriptor));
      }
    }
    for (const PickleValue attachment : tensor.attachments) {
      spend(1 + std::ssize(name) / 16);
      put_off(name, attachment);
    }
  }

  /// Different keys can spell one name: 1 and "1", or "a.b" and "b" inside "a".
  std::string unused_name(std::string name) {
    if (!index_.has(name)) {
      return name;
    }
    std::int64_t& count = name_counts_.try_emplace(name, 1).first->second;
    std::string numbered = name;
    while (index_.has(numbered)) {
      numbered = fmt::format("{}#{}", name, ++count);
    }
    index_.add_note(fmt::format("another tensor is also named '{}', and is listed as '{}'",
                                printable(excerpt(name, 200)), printable(excerpt(numbered, 200))));
    return numbered;
  }

  void finish_metadata() {
    if (const Limit* limit = metadata_.passed_limit()) {
      if (tensor_count_ == 0) {
        require_within(*limit, limit->maximum + 1);
      }
      index_.add_note(fmt::format("some metadata is left out: the limit on {} is {}",
                                  limit->subject, count_text(limit->maximum)));
    }
    for (MetadataEntry& entry : std::move(metadata_).take()) {
      index_.add_metadata(entry.key.empty() ? "value" : std::move(entry.key),
                          std::move(entry.value));
    }
  }

  FileIndex& index_;
  TorchTensorReader tensors_;
  PickleMetadata metadata_;
  // These three are by id. Meeting an open value again is a cycle.
  std::vector<bool> holds_tensor_;
  std::vector<bool> is_open_;
  std::vector<bool> is_seen_;
  std::int64_t steps_;
  /// Their keys are whole names.
  std::deque<PickleMember> internals_;
  /// Only of the names that came more than once.
  std::unordered_map<std::string, std::int64_t> name_counts_;
  std::optional<TensorDescriptor> unnamed_;
  std::int64_t tensor_count_ = 0;
};

}  // namespace

void add_checkpoint(const Pickle& pickle, const TorchStorages& storages, const std::string& prefix,
                    const std::string& stem, FileIndex& index) {
  CheckpointWalker(pickle, storages, index).run(pickle.root(), prefix, stem);
}

}  // namespace tenspect
