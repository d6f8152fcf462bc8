#include <functional>
#include <unordered_set>

#include "base/byte_order.hpp"
#include "base/fail.hpp"
#include "base/json_writer.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "checkpoint/operand.hpp"
#include "checkpoint/overwrite_guard.hpp"
#include "commands/check/spec.hpp"
#include "formats/format.hpp"
#include "io/output_file.hpp"
#include "io/paths.hpp"
#include "layout/shape.hpp"

namespace tenspect {
namespace {

void write_recorded_rules(JsonWriter& json, const Tensor& tensor, const CheckRules& flags) {
  json.begin_object();
  json.key(name_of(Rule::ShapeFits))
      .string(flags.shape ? flags.shape->text() : list_text(tensor.shape()));
  json.key(name_of(Rule::DTypeIs)).string(dtype_label(tensor));
  if (flags.is_contiguous) {
    json.key(name_of(Rule::Contiguous)).boolean(true);
  }
  if (flags.location) {
    json.key(name_of(Rule::Location)).string(name_of(*flags.location));
  }
  if (flags.is_finite) {
    json.key(name_of(Rule::Finite)).boolean(true);
  }
  if (flags.min) {
    json.key(name_of(Rule::Min)).scalar(*flags.min);
  }
  if (flags.max) {
    json.key(name_of(Rule::Max)).scalar(*flags.max);
  }
  json.end_object();
}

/// One tensor a line, so that a change to a model is a small change to its spec.
std::string spec_text(const TensorFile& file, const CheckRules& flags) {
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
    write_recorded_rules(json, entry->tensor, flags);
  }
  return text + "\n  },\n  \"allow_extra\": false\n}\n";
}

bool reads_without_error(const std::function<bool()>& read) {
  try {
    return read();
  } catch (const Error&) {
    return false;
  }
}

/// `--write-spec *.npy` would otherwise take the first file for the spec's name.
void require_no_tensors_at(const std::string& path) {
  const Reader* const reader = reader_for_extension(extension_of(path));
  const bool is_tensor_file =
      (reader != nullptr && reader->content == Content::Binary) ||
      (is_regular_file(path) && !reads_without_error([&] { return read_spec(path).has_rule(); }) &&
       reads_without_error([&] { return !open(path).tensors.empty(); }));
  if (is_tensor_file) {
    fail(
        "this names a tensor file, and --write-spec takes the spec's name, such as "
        "model.spec.json");
  }
}

}  // namespace

std::string spec_key(const std::string& name) { return valid_utf8(escape_glob(name)); }

void write_spec(const std::string& path, const TensorFile& file, const CheckRules& flags) {
  in_context(path, {}, [&] {
    require_no_loss(path, {&file, 1});
    require_no_tensors_at(path);
    OutputFile output(path);
    output.append(bytes_of(spec_text(file, flags)));
    output.commit();
  });
}

}  // namespace tenspect
