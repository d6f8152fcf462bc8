#include "formats/pytorch/pickle_members.hpp"

#include <algorithm>
#include <optional>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "formats/pytorch/pickle_bytes.hpp"
#include "formats/pytorch/pickle_scalar.hpp"
#include "formats/pytorch/pickled_numpy.hpp"
#include "layout/shape.hpp"

namespace tenspect {
namespace {

/// Python gives an object one state. Empty ones cause no visit, so no other limit counts them.
constexpr Limit kPickleStateLimit{"states of one pickled object", 16};

using MemberVisitor = std::function<bool(const PickleMember&)>;

/// A tuple, or an object such as an enum that is made from scalars; else empty.
std::string compound_key_text(PickleValue key) {
  constexpr std::size_t kMostParts = 8;
  const PickleList parts = key.kind() == PickleKind::Object ? key.arguments() : key.items();
  if (parts.size() > kMostParts) {
    return {};
  }
  std::string text;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    // Long text would be read for nothing if a later part is not a scalar.
    const bool is_long = parts[i].is_text() && parts[i].range().size_bytes > kKiB;
    const std::optional<std::string> part = is_long ? std::nullopt : pickled_scalar_text(parts[i]);
    if (!part) {
      return {};
    }
    text = join_name(text, *part);
  }
  return text;
}

/// A key that cannot be written, such as a tensor, gives way to its position.
std::string pickle_key_text(PickleValue key, std::size_t position) {
  if (key.is_text()) {
    return key.text();
  }
  if (is_pickled_bytes(key)) {
    const ByteRange bytes = PickleBytes().of(key);
    require_within(kNameLimit, bytes.size_bytes);
    return bytes.source->read_string(bytes.offset_bytes, bytes.size_bytes);
  }
  if (std::optional<std::string> text = pickled_scalar_text(key)) {
    return std::move(*text);
  }
  const std::string text = compound_key_text(key);
  return text.empty() ? std::to_string(position) : text;
}

bool visit_items(PickleList items, MemberRole role, const MemberVisitor& visit,
                 const std::string& prefix = {}) {
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (!visit({prefix + std::to_string(i), items[i], role})) {
      return false;
    }
  }
  return true;
}

bool visit_entries(PickleList entries, MemberRole role, const MemberVisitor& visit) {
  for (std::size_t i = 0; i < entries.size(); i += 2) {
    if (!visit({pickle_key_text(entries[i], i / 2), entries[i + 1], role})) {
      return false;
    }
    // An optimizer's state has parameters as its keys.
    if (entries[i].kind() == PickleKind::Object &&
        !visit({"key" + std::to_string(i / 2), entries[i], MemberRole::Internal})) {
      return false;
    }
  }
  return true;
}

/// Each under its index, as "1.0". The one object that `np.save` wraps stands for its array.
bool visit_object_array(const PickledObjects& objects, const MemberVisitor& visit) {
  const Shape shape = objects.shape.integers();
  const PickleList items = objects.list.items();
  if (element_count_of(shape) != std::ssize(items)) {
    fail("the pickle is damaged: an object array of shape {} has {}", list_text(shape),
         count_text(std::ssize(items), "item"));
  }
  for (std::int64_t i = 0; i < std::ssize(items); ++i) {
    std::string key;
    for (std::int64_t rest = i, axis = std::ssize(shape); axis-- > 0; rest /= shape[axis]) {
      key = join_name(std::to_string(rest % shape[axis]), key);
    }
    if (!visit({std::move(key), items[i], MemberRole::Content})) {
      return false;
    }
  }
  return true;
}

/// Python 2 pickles an OrderedDict as a call with a list of pairs.
bool visit_pairs(PickleList pairs, const MemberVisitor& visit) {
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    const PickleList pair = pairs[i].items();
    if (!visit({pickle_key_text(pair[0], i), pair[1], MemberRole::Content})) {
      return false;
    }
  }
  return true;
}

bool is_module_registry(PickleValue key) {
  return key.is_text("_parameters") || key.is_text("_buffers") || key.is_text("_modules");
}

bool is_module_state(PickleList entries) {
  // `Module.__init__` sets these before any other attribute.
  constexpr std::size_t kSearchedEntries = 64;
  for (std::size_t i = 0; i < std::min(entries.size(), 2 * kSearchedEntries); i += 2) {
    if (entries[i].is_text("_parameters") || entries[i].is_text("_modules")) {
      return true;
    }
  }
  return false;
}

/// TorchScript has no registries: a module's tensors and children are its attributes.
bool visit_module(PickleList entries, bool is_script, const MemberVisitor& visit) {
  for (std::size_t i = 0; i < entries.size(); i += 2) {
    const PickleValue value = entries[i + 1];
    const bool is_registry = is_module_registry(entries[i]);
    const bool is_registered = is_registry || (is_script && value.kind() == PickleKind::Object &&
                                               !value.name().starts_with("torch.jit._pickle."));
    if (!visit({is_registry ? std::string() : pickle_key_text(entries[i], i / 2), value,
                is_registered ? MemberRole::Registered : MemberRole::Internal})) {
      return false;
    }
  }
  return true;
}

bool visit_state(PickleValue state, bool is_script, MemberRole role, const MemberVisitor& visit) {
  if (state.kind() == PickleKind::Dict && (is_script || is_module_state(state.entries()))) {
    return visit_module(state.entries(), is_script, visit);
  }
  const std::vector<PickleValue> parts = parts_of_state(state);
  return std::all_of(parts.begin(), parts.end(), [&](PickleValue part) {
    return visit({{}, part, role});
  });
}

/// An object's content is the first that it has of entries, items, state and arguments.
bool visit_object(PickleValue object, const MemberVisitor& visit) {
  const std::string name = object.name();
  const PickleList arguments = object.arguments();
  const PickleList states = object.states();
  require_within(kPickleStateLimit, static_cast<std::int64_t>(states.size()));
  bool has_content = !object.entries().empty() || !object.items().empty() ||
                     name == "collections.OrderedDict" || name == "collections.defaultdict";
  if (!visit_entries(object.entries(), MemberRole::Content, visit) ||
      !visit_items(object.items(), MemberRole::Content, visit)) {
    return false;
  }
  for (std::size_t i = 0; i < states.size(); ++i) {
    if (!visit_state(states[i], name.starts_with("__torch__."),
                     has_content ? MemberRole::Internal : MemberRole::Content, visit)) {
      return false;
    }
  }
  has_content = has_content || !states.empty();

  if (name == "collections.OrderedDict" && arguments.size() == 1 &&
      arguments[0].kind() == PickleKind::Sequence) {
    return visit_pairs(arguments[0].items(), visit);
  }
  // Before protocol 2: the class, its built-in base, and its value as one of those.
  if (name.starts_with("copy") && name.ends_with("._reconstructor") && arguments.size() == 3) {
    return arguments[2].kind() == PickleKind::None ||
           visit({{}, arguments[2], MemberRole::Content});
  }
  if (name == "torch._dynamo.eval_frame.OptimizedModule" && !arguments.empty()) {
    return visit({"_orig_mod", arguments[0], MemberRole::Registered});
  }
  if (has_content) {
    return visit_items(arguments, MemberRole::Internal, visit, "args.");
  }
  if (name.starts_with("torch.fx.graph_module.reduce_")) {
    return visit_state(arguments[0], false, MemberRole::Content, visit);
  }
  if (arguments.size() == 1 || name.starts_with("torch.jit._pickle.") ||
      name.starts_with("torch.return_types.")) {
    return visit({{}, arguments[0], MemberRole::Content});
  }
  return visit_items(arguments, MemberRole::Content, visit);
}

}  // namespace

std::vector<PickleValue> parts_of_state(PickleValue state) {
  const PickleList pair = state.items();
  if (state.kind() == PickleKind::Sequence && pair.size() == 2 &&
      pair[1].kind() == PickleKind::Dict) {
    if (pair[0].kind() == PickleKind::Dict) {
      return {pair[0], pair[1]};
    }
    if (pair[0].kind() == PickleKind::None) {
      return {pair[1]};
    }
  }
  return {state};
}

void for_each_member(PickleValue value, const MemberVisitor& visit) {
  if (const std::optional<PickledObjects> objects = pickled_object_array(value)) {
    visit_object_array(*objects, visit);
  } else if (value.kind() == PickleKind::Object) {
    visit_object(value, visit);
  } else if (value.kind() == PickleKind::Dict) {
    visit_entries(value.entries(), MemberRole::Content, visit);
  } else {
    visit_items(value.items(), MemberRole::Content, visit);
  }
}

}  // namespace tenspect
