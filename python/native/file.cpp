#include "tenspect/file.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <iterator>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "base/fail.hpp"
#include "base/names.hpp"
#include "bindings.hpp"
#include "checkpoint/operand.hpp"
#include "commands/unread.hpp"
#include "tenspect/cast.hpp"

namespace tenspect {
namespace {

nb::object python_value(const MetadataValue& metadata) {
  const auto convert = []<class Value>(const Value& value) -> nb::object {
    if constexpr (std::is_same_v<Value, std::monostate>) {
      return nb::none();
    } else if constexpr (std::is_same_v<Value, std::string>) {
      return python_text(value);
    } else if constexpr (std::is_same_v<Value, MetadataValue::List>) {
      nb::list items;
      for (const MetadataValue& item : value) {
        items.append(python_value(item));
      }
      return items;
    } else {
      return nb::cast(value);
    }
  };
  return std::visit(convert, metadata.value);
}

nb::dict metadata_of(const TensorFile& file) {
  nb::dict entries;
  for (const FileInfo& info : file.files) {
    for (const MetadataEntry& entry : info.metadata) {
      entries[python_text(entry.key)] = python_value(entry.value);
    }
  }
  return entries;
}

nb::dict python_entries(const NamedTensors& tensors) {
  nb::dict entries;
  for (const auto& [name, tensor] : tensors) {
    entries[python_text(name)] = nb::cast(tensor, nb::rv_policy::copy);
  }
  return entries;
}

/// Throws the `Error` with which `check` and `diff` refuse to pass over unread numbers.
void require_all_read(const TensorFile& file) {
  if (const std::optional<Error> unread = unearned_pass(file.skipped, UnreadNumbers::PreventPass)) {
    throw Error(unread->kind(), unread->message(), {}, unread->file(), unread->name());
  }
}

/// Tensors in memory, as if they were a file whose path is `label`.
TensorFile file_in_memory(const nb::str& label) {
  const std::string path = native_text(label);
  return {.path = path, .files = {{.path = path, .format = "memory"}}};
}

void add_entry(TensorFile& file, NamedTensors& entries, const std::string& name,
               const Tensor& tensor) {
  if (file.tensors.get(name) != nullptr || file.numbers.get(name) != nullptr) {
    throw Error(ErrorKind::BadUsage, "two entries have this name", {}, file.path, name);
  }
  Provenance provenance = tensor.provenance();
  if (provenance.file.empty()) {
    provenance.file = file.path;
  }
  entries.register_tensor(name,
                          {tensor.dtype(), tensor.layout(), tensor.handle(), tensor.location(),
                           std::make_shared<const Provenance>(std::move(provenance))});
}

/// A tensor without a name is the only one, and pairs with any name.
void add_tensor(TensorFile& file, const std::optional<nb::str>& name, const Tensor& tensor) {
  file.naming = name ? Naming::Stored : Naming::FromStem;
  add_entry(file, file.tensors, name ? native_text(*name) : std::string(kLoneTensorName), tensor);
  FileInfo& info = file.files.front();
  ++info.tensor_count;
  info.size_bytes += tensor.size_bytes();
}

void add_number(TensorFile& file, const nb::str& name, const Tensor& number) {
  add_entry(file, file.numbers, native_text(name), number);
}

/// Puts all of `part` under `name`. With `is_one_tensor`, its only tensor takes that very name.
void add_file(TensorFile& file, const nb::str& name, const TensorFile& part, bool is_one_tensor) {
  const std::string prefix = native_text(name);
  for (const auto& [own_name, tensor] : part.tensors) {
    add_entry(file, file.tensors, is_one_tensor ? prefix : join_name(prefix, own_name), tensor);
  }
  for (const auto& [own_name, number] : part.numbers) {
    add_entry(file, file.numbers, join_name(prefix, own_name), number);
  }
  for (Skipped skipped : part.skipped) {
    skipped.name = join_name(prefix, skipped.name);
    file.skipped.push_back(std::move(skipped));
  }
  std::ranges::copy(part.files, std::back_inserter(file.files));
  std::ranges::copy(part.notes, std::back_inserter(file.notes));
  std::ranges::copy(part.related_files, std::back_inserter(file.related_files));
}

void save_file(const nb::str& path, const TensorFile& file, const nb::dict& entries,
               const std::vector<std::string>& casts) {
  Metadata metadata;
  for (const auto& [key, value] : entries) {
    metadata.push_back({native_text(key), {native_text(value)}});
  }
  const std::string output = native_text(path);
  run_interruptibly(
      [&] { save(output, apply_casts(parse_cast_rules(casts), file.tensors), metadata); });
}

}  // namespace

void bind_file(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<TensorFile>(module, "File")
      .def_prop_ro("path", [](const TensorFile& file) { return python_text(file.path); })
      .def_prop_ro("has_names",
                   [](const TensorFile& file) { return file.naming == Naming::Stored; })
      .def("tensors", [](const TensorFile& file) { return python_entries(file.tensors); })
      .def("numbers", [](const TensorFile& file) { return python_entries(file.numbers); })
      .def("require_all_read", require_all_read)
      .def("metadata", metadata_of)
      .def("add_tensor", add_tensor, "name"_a.none(), "tensor"_a)
      .def("add_number", add_number)
      .def("add_file", add_file);
  module.def("file_in_memory", file_in_memory);
  module.def("save", save_file);
}

}  // namespace tenspect
