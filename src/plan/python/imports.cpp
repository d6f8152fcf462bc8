// Finds modules: in the files of a package, or among the libraries that tenspect knows.

#include <algorithm>

#include "base/names.hpp"
#include "base/text.hpp"
#include "plan/python/interpreter.hpp"
#include "plan/python/library/builtins.hpp"
#include "plan/python/library/stand_ins.hpp"
#include "plan/word_list.hpp"

namespace tenspect::python {
namespace {

/// "a/b/" of "a/b/c" and of "a/b/c/".
std::string parent_folder(std::string_view path) {
  const std::size_t slash = path.size() < 2 ? std::string::npos : path.rfind('/', path.size() - 2);
  return slash == std::string::npos ? "" : std::string(path.substr(0, slash + 1));
}

/// The one path of what a library offers under several.
std::string canonical_path(std::string_view path) {
  const std::string_view last = path.substr(path.rfind('.') + 1);
  const std::string_view owner = path.substr(0, path.rfind('.'));
  if ((owner.starts_with("torch.nn.modules") || owner == "torch.nn.parameter") &&
      is_word_of("Module Parameter Buffer Sequential ModuleList ModuleDict", last)) {
    return fmt::format("torch.nn.{}", last);
  }
  return path == "typing_extensions" ? "typing" : std::string(path);
}

}  // namespace

Module& Interpreter::add_module(Module::Origin origin, std::string path, std::string text,
                                syntax::Grammar grammar) {
  auto& module = heap_.make<Module>();
  module.origin = origin;
  module.folder = parent_folder(path);
  module.is_package = path.ends_with("/__init__.py");
  if (!path.empty()) {
    module.file = std::make_shared<const std::string>(path);
  }
  module.source = std::make_unique<syntax::Source>(std::move(text), std::move(path), grammar);
  return module;
}

void Interpreter::add_import_roots(Module& module) {
  const std::string& path = *module.file;
  if (module.folder.empty() || !program_.read_file) {
    return;
  }
  std::string root = module.folder;
  while (root.size() > 1 && program_.read_file(root + "__init__.py")) {
    root = parent_folder(root);
  }
  import_roots_.push_back(root);
  if (root != module.folder) {
    import_roots_.push_back(module.folder);
  }
  const std::string stem = module.is_package ? module.folder.substr(0, module.folder.size() - 1)
                                             : path.substr(0, path.rfind(".py"));
  module.name = stem.substr(std::min(root.size(), stem.size()));
  std::replace(module.name.begin(), module.name.end(), '/', '.');
  loaded_[stem] = &module;
}

Module* Interpreter::load(const std::string& stem, const std::string& name) {
  if (const auto found = loaded_.find(stem); found != loaded_.end()) {
    return found->second;
  }
  for (const std::string& path : {stem + "/__init__.py", stem + ".py"}) {
    if (auto text = program_.read_file ? program_.read_file(path) : std::nullopt) {
      require_within(kImportLimit, std::ssize(files_) + 1);
      heap_.charge(text->size());
      Module& module =
          add_module(Module::Origin::Imported, path, std::move(*text), syntax::Grammar::Module);
      module.name = name;
      module.stand_in = library(name);
      index_top_level(module);
      files_.push_back(&module);
      return loaded_[stem] = &module;
    }
  }
  return loaded_[stem] = nullptr;
}

Module* Interpreter::submodule(Module& package, std::string_view name) {
  const bool is_name =
      name.find_first_of("./") == std::string_view::npos && !name.starts_with("__");
  return package.is_package && is_name
             ? load(package.folder + std::string(name), join_name(package.name, name))
             : nullptr;
}

/// A folder with no `__init__.py`.
Module& Interpreter::namespace_package(const std::string& folder, const std::string& name) {
  Module& module =
      add_module(Module::Origin::Imported, folder + "__init__.py", "", syntax::Grammar::Module);
  module.name = name;
  return module;
}

Module* Interpreter::library(std::string_view name) {
  const std::string_view text = stand_in_source(name);
  if (text.empty()) {
    return nullptr;
  }
  Module& module = library_module(text);
  module.name = module.name.empty() ? name : module.name;
  return &module;
}

Module& Interpreter::library_module(std::string_view text) {
  Module*& module = libraries_[text.data()];
  if (module == nullptr) {
    module = &add_module(Module::Origin::Library, "", std::string(text), syntax::Grammar::Module);
    index_top_level(*module);
  }
  return *module;
}

std::optional<Value> Interpreter::find_in_library(std::string_view path) {
  const std::size_t dot = path.rfind('.');
  if (dot == std::string_view::npos) {
    return std::nullopt;
  }
  const std::string_view owner = path.substr(0, dot);
  const std::string_view name = path.substr(dot + 1);
  if (const auto function = find_function(path)) {
    return native(heap_.keep(std::string(path)), *function, true);
  }
  if (const auto constant = find_constant(path, heap_)) {
    return constant;
  }
  if (owner == "builtins") {
    return builtin(name);
  }
  if (const auto function = find_builtin(path)) {
    return native(heap_.keep(std::string(path)), *function);
  }
  if (path == "torch.Tensor" || path == "torch.Size" || path == "torch.dtype" ||
      path == "numpy.ndarray") {
    return builtin_class(name)->value();
  }
  Module* module = library(owner);
  if (const auto value = module != nullptr ? module_attribute(*module, name) : std::nullopt) {
    return value;
  }
  if (const std::string_view text = find_definition(path); !text.empty()) {
    Module& definition = library_module(text);
    definition.name = owner;
    return module_attribute(definition, name);
  }
  const auto fallback = module != nullptr ? module_attribute(*module, "__getattr__") : std::nullopt;
  return fallback ? call(*fallback, {heap_.str(std::string(name))}) : fallback;
}

Value Interpreter::resolve(std::string_view path) {
  if (const auto found = resolved_.find(path); found != resolved_.end()) {
    return found->second;
  }
  const std::string canonical = canonical_path(path);
  const std::optional<Value> value =
      canonical == path ? find_in_library(path) : std::optional(resolve(canonical));
  const Value result = value ? *value : heap_.foreign(canonical);
  resolved_[heap_.keep(std::string(path))] = result;
  return result;
}

std::optional<Value> Interpreter::find_module(std::string_view name, const Module* importer) {
  const std::size_t dots = std::min(name.find_first_not_of('.'), name.size());
  if (name.find('/') != std::string_view::npos || (dots > 0 && importer == nullptr)) {
    return std::nullopt;
  }
  if (dots == 0 && is_in_library(name)) {
    return resolve(name);
  }
  std::string below(name.substr(dots));
  std::replace(below.begin(), below.end(), '.', '/');
  if (dots == 0) {
    for (const std::string& root : import_roots_) {
      if (Module* module = load(root + below, std::string(name))) {
        return module->value();
      }
    }
    return std::nullopt;
  }
  std::string folder = importer->folder;
  std::vector<std::string_view> parts = words_of(importer->name, '.');
  for (std::size_t i = 1; i < dots; ++i) {
    folder = parent_folder(folder);
  }
  if (folder.empty()) {
    return std::nullopt;
  }
  parts.resize(parts.size() - std::min(parts.size(), dots - (importer->is_package ? 1 : 0)));
  const std::string full = join_name(
      joined(std::vector<std::string>(parts.begin(), parts.end()), "."), name.substr(dots));
  Module* module = load(below.empty() ? folder.substr(0, folder.size() - 1) : folder + below, full);
  if (module == nullptr && below.empty()) {
    module = &namespace_package(folder, full);
  }
  return module == nullptr ? std::nullopt : std::optional(module->value());
}

Module* Interpreter::loaded_module(std::string_view name) {
  tick(loaded_.size());
  for (const auto& [stem, module] : loaded_) {
    if (module != nullptr && (module->name == name || *module->file == name)) {
      return module;
    }
  }
  return name == main_->name ? main_ : nullptr;
}

bool Interpreter::is_installed(std::string_view name) {
  const bool is_found = find_module(top_package(name)).has_value();
  if (!is_found) {
    assume_of("these packages are taken not to be installed", top_package(name));
  }
  return is_found;
}

Value Interpreter::imported_module(std::string_view name, Frame& frame) {
  if (const auto module = find_module(name, frame.module)) {
    return *module;
  }
  if (name.starts_with('.')) {
    return unknown(fmt::format("the module {} was not found", name), Kind::Unknown,
                   {"give the file in its package to {}", {{"code", ""}}});
  }
  if (frame.optional_imports > 0 && !is_installed(name)) {
    raise("ModuleNotFoundError", "no module is named '{}'", name);
  }
  return resolve(name);
}

void Interpreter::import(const Syntax& statement, const Syntax& alias, Frame& frame) {
  const bool is_from = statement.kind == Form::ImportFrom;
  const std::string_view path = is_from ? statement.text : alias.text;
  Value value = imported_module(path, frame);
  if (alias.text == "*") {
    frame.module->stars.push_back(frame.module->units.size());
    frame.module->units.push_back({&statement, &alias, std::nullopt, 0, true, 0, value});
    frame.module->starred.clear();
    return;
  }
  if (is_from && value.is(Kind::Module) && frame.optional_imports > 0 &&
      !find_attribute(value, alias.text)) {
    raise("ImportError", "{} does not define {}", path, alias.text);
  }
  if (is_from) {
    const auto child = value.is(Kind::Foreign) && !is_in_library(path)
                           ? find_module(join_name(path, alias.text))
                           : std::nullopt;
    value = child ? *child : attribute(value, alias.text);
  } else if (!alias[0].present() && value.is(Kind::Module)) {
    const std::string top(top_package(path));
    const auto package = find_module(top);
    const std::string& folder = value.as<Module>().folder;
    value = package ? *package
                    : namespace_package(
                          folder.substr(0, folder.rfind("/" + top + "/")) + "/" + top + "/", top)
                          .value();
  } else if (!alias[0].present()) {
    value = imported_module(top_package(path), frame);
  }
  bind(bound_name(alias), value, frame);
}

}  // namespace tenspect::python
