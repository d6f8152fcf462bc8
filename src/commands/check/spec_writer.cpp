#include <unordered_set>

#include "base/byte_order.hpp"
#include "base/fail.hpp"
#include "base/json_writer.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "checkpoint/file_kind.hpp"
#include "checkpoint/operand.hpp"
#include "checkpoint/overwrite_guard.hpp"
#include "commands/check/spec.hpp"
#include "io/output_file.hpp"
#include "io/store.hpp"
#include "layout/shape.hpp"

namespace tenspect {
namespace {

void write_recorded_rules(JsonWriter& json, const Tensor& tensor, const CheckRules& common) {
  json.begin_object();
  json.key(name_of(CheckRule::ShapeFits))
      .string(common.shape ? common.shape->text() : list_text(tensor.shape()));
  json.key(name_of(CheckRule::DTypeIs)).string(dtype_label(tensor));
  if (common.is_contiguous) {
    json.key(name_of(CheckRule::Contiguous)).boolean(true);
  }
  if (common.location) {
    json.key(name_of(CheckRule::Location)).string(name_of(*common.location));
  }
  if (common.is_finite) {
    json.key(name_of(CheckRule::Finite)).boolean(true);
  }
  if (common.min) {
    json.key(name_of(CheckRule::Min)).scalar(*common.min);
  }
  if (common.max) {
    json.key(name_of(CheckRule::Max)).scalar(*common.max);
  }
  json.end_object();
}

/// One tensor a line, so that a change to a model is a small change to its spec.
std::string spec_text(const TensorFile& file, const CheckRules& common) {
  std::string text = "{\n  \"tensors\": {";
  // Each value is a document of its own, which ends in a newline.
  const auto append = [&](std::string_view piece) { text += piece.substr(0, piece.find('\n')); };
  // A file's stem is no part of its structure.
  const bool is_unnamed = file.naming == Naming::FromStem && file.tensors.size() == 1;
  std::unordered_set<std::string> keys;
  for (const NamedTensors::Entry* entry : in_natural_order(file.tensors)) {
    const std::string key = is_unnamed ? "*" : spec_key(entry->id);
    text += keys.empty() ? "\n    " : ",\n    ";
    if (!keys.insert(key).second) {
      throw Error(
          "a spec cannot tell this name from another: they differ only in bytes that are "
          "not UTF-8",
          file.path, entry->id);
    }
    JsonWriter(append).string(key);
    text += ": ";
    JsonWriter json(append);
    write_recorded_rules(json, entry->tensor, common);
  }
  return text + "\n  },\n  \"allow_extra\": false\n}\n";
}

template <class Test>
bool holds_without_error(const Test& test) {
  try {
    return test();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Cancelled) {
      throw;
    }
    return false;
  }
}

/// A shell's `*.npy` in the spec's place would otherwise make the first file the spec.
void require_no_tensors_at(const std::string& path) {
  if (has_binary_tensor_extension(path) ||
      (store_for(path).is_file(path) && !is_spec_file(path) &&
       holds_without_error([&] { return !open(path).tensors.empty(); }))) {
    fail(ErrorKind::BadUsage,
         Hint{"give the spec's name, as in {}", {{"write_spec", "model.spec.json"}}},
         "this names a tensor file");
  }
}

}  // namespace

bool is_spec_file(const std::string& path) {
  return store_for(path).is_file(path) &&
         holds_without_error([&] { return read_spec(path).has_rule(); });
}

std::string spec_key(const std::string& name) { return valid_utf8(escape_glob(name)); }

void write_spec(const std::string& path, const TensorFile& file, const CheckRules& common,
                const std::optional<std::string>& applied_spec) {
  in_context(path, {}, [&] {
    require_no_loss(path, {&file, 1},
                    applied_spec ? std::vector{*applied_spec} : std::vector<std::string>{});
    require_no_tensors_at(path);
    OutputFile output(path);
    output.append(bytes_of(spec_text(file, common)));
    output.commit();
  });
}

}  // namespace tenspect
