#include "formats/pytorch/pickle.hpp"

#include <bit>

#include "base/fail.hpp"
#include "base/limits.hpp"

namespace tenspect {
namespace {

[[noreturn]] void fail_pickle_kind(std::string_view wanted) {
  fail("the pickle is damaged: something else stands where {} should", wanted);
}

}  // namespace

PickleValue PickleList::operator[](std::size_t position) const {
  if (position >= ids_.size()) {
    fail("the pickle is damaged: a tuple has length {} where at least {} is needed", ids_.size(),
         position + 1);
  }
  return {*pickle_, ids_[position]};
}

bool PickleValue::is_text(std::string_view wanted) const {
  return is_text() && pickle_->nodes_[id_].second == std::ssize(wanted) && text() == wanted;
}

std::int64_t PickleValue::integer() const {
  if (kind() != PickleKind::Integer && kind() != PickleKind::Bool) {
    fail_pickle_kind("a 64-bit integer");
  }
  return pickle_->nodes_[id_].first;
}

double PickleValue::real() const {
  if (kind() != PickleKind::Float) {
    fail_pickle_kind("a float");
  }
  return std::bit_cast<double>(pickle_->nodes_[id_].first);
}

ByteRange PickleValue::range() const {
  if (!is_text() && kind() != PickleKind::Bytes && kind() != PickleKind::BigInteger) {
    fail_pickle_kind("a string");
  }
  const Pickle::Node& node = pickle_->nodes_[id_];
  return {node.is_decoded ? pickle_->decoded_ : pickle_->source_, node.first, node.second};
}

std::string PickleValue::text() const {
  const ByteRange bytes = range();
  if (bytes.size_bytes <= Pickle::kShortTextBytes) {
    return pickle_->short_texts_.substr(pickle_->nodes_[id_].short_text_offset, bytes.size_bytes);
  }
  require_within(kNameLimit, bytes.size_bytes);
  return bytes.source->read_string(bytes.offset_bytes, bytes.size_bytes);
}

std::string PickleValue::name() const {
  const Pickle::Node* node = &pickle_->nodes_[id_];
  if (node->kind == PickleKind::Object) {
    node = &pickle_->nodes_[node->first];
  }
  if (node->kind == PickleKind::Object && pickle_->nodes_[node->first].kind == PickleKind::Global) {
    // dill and cloudpickle look Python's own types up by a call.
    const PickleValue lookup(*pickle_, static_cast<PickleId>(pickle_->nodes_[id_].first));
    const std::string function = lookup.name();
    const PickleList names = lookup.arguments();
    if ((function.ends_with("._load_type") || function.ends_with("._builtin_type")) &&
        !names.empty() && names[0].is_text() &&
        names[0].range().size_bytes <= Pickle::kShortTextBytes) {
      return "builtins." + names[0].text();
    }
  }
  if (node->kind != PickleKind::Global) {
    return {};
  }
  return PickleValue(*pickle_, static_cast<PickleId>(node->first)).text() + '.' +
         PickleValue(*pickle_, static_cast<PickleId>(node->second)).text();
}

std::vector<std::int64_t> PickleValue::integers() const {
  const PickleValue sequence = kind() == PickleKind::Object ? arguments()[0] : *this;
  if (sequence.kind() != PickleKind::Sequence) {
    fail_pickle_kind("a tuple of integers");
  }
  const PickleList list = sequence.items();
  require_within(kRankLimit, std::ssize(list));
  std::vector<std::int64_t> numbers(list.size());
  for (std::size_t i = 0; i < list.size(); ++i) {
    numbers[i] = list[i].integer();
  }
  return numbers;
}

std::vector<bool> Pickle::leads_to(const std::function<bool(PickleValue)>& is_wanted) const {
  // Each value's parents, as a list that is linked through `links`, where 0 ends a list.
  struct Link {
    PickleId parent;
    std::uint32_t next;
  };
  std::deque<Link> links(1);
  std::vector<std::uint32_t> first_link(nodes_.size());
  const auto link = [&](PickleId parent, std::size_t child) {
    links.push_back({parent, first_link[child]});
    first_link[child] = static_cast<std::uint32_t>(links.size() - 1);
  };

  std::vector<bool> leads(nodes_.size());
  std::vector<PickleId> pending;
  for (PickleId id = 0; id < nodes_.size(); ++id) {
    if (is_wanted({*this, id})) {
      leads[id] = true;
      pending.push_back(id);
    }
    PickleValue(*this, id).for_each_child([&](PickleValue child) { link(id, child.id()); });
  }
  while (!pending.empty()) {
    const PickleId id = pending.back();
    pending.pop_back();
    for (std::uint32_t at = first_link[id]; at != 0; at = links[at].next) {
      if (!leads[links[at].parent]) {
        leads[links[at].parent] = true;
        pending.push_back(links[at].parent);
      }
    }
  }
  return leads;
}

void mark_reachable(PickleValue value, std::vector<bool>& marks) {
  std::vector<PickleValue> pending;
  const auto mark = [&](PickleValue child) {
    if (!marks[child.id()]) {
      marks[child.id()] = true;
      pending.push_back(child);
    }
  };
  if (marks[value.id()]) {
    return;
  }
  marks[value.id()] = true;
  for (value.for_each_child(mark); !pending.empty(); value.for_each_child(mark)) {
    value = pending.back();
    pending.pop_back();
  }
}

}  // namespace tenspect
