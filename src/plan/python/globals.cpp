// What a module's global names mean, which runs its units on demand.

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "plan/python/interpreter.hpp"
#include "plan/python/library/builtins.hpp"
#include "plan/python/library/stand_ins.hpp"

namespace tenspect::python {
namespace {

struct ImplicitImport {
  std::string_view name;
  std::string_view path;
};

constexpr auto kImplicitImports = std::to_array<ImplicitImport>({
    {"torch", "torch"},
    {"nn", "torch.nn"},
    {"F", "torch.nn.functional"},
    {"Tensor", "torch.Tensor"},
    {"np", "numpy"},
    {"numpy", "numpy"},
    {"math", "math"},
    {"partial", "functools.partial"},
    {"einops", "einops"},
    {"rearrange", "einops.rearrange"},
    {"repeat", "einops.repeat"},
    {"reduce", "einops.reduce"},
    {"pack", "einops.pack"},
    {"unpack", "einops.unpack"},
    {"parse_shape", "einops.parse_shape"},
    {"einsum", "_native.einsum"},
    {"Rearrange", "einops.layers.torch.Rearrange"},
    {"Reduce", "einops.layers.torch.Reduce"},
    {"_native", "_native"},
});

/// Past this many star imports, a lazy package is a catalogue of models, such as
/// `transformers.models`, and only those that are named like the wanted name are read.
constexpr std::size_t kMostStarsToSearch = 32;

std::string squashed(std::string_view name) {
  std::string text = lower_case(name);
  std::erase(text, '_');
  return text;
}

bool is_changeable(Value value) {
  return is_mutable(value) || value.is(Kind::Class) || value.is(Kind::Function) ||
         value.is_tensor();
}

/// Whether the module defines `function`, and its text has `name`.
bool mentions(const Module& module, std::string_view function, std::string_view name) {
  const auto found = module.globals.find(function);
  if (found == module.globals.end() || found->second.units.empty()) {
    return false;
  }
  const Syntax& definition = *module.units[found->second.units.back()].statement;
  return definition.kind == Form::Function &&
         module.source->text_of(definition).find(name) != std::string_view::npos;
}

/// Adds the units that call a function which names the global, as a registry's decorators do.
void add_indirect_changers(const Module& module, std::string_view name, Global& entry) {
  for (const auto& [callee, callers] : module.callers) {
    if (mentions(module, callee, name)) {
      entry.changers.insert(entry.changers.end(), callers.begin(), callers.end());
    }
  }
  std::sort(entry.changers.begin(), entry.changers.end());
}

}  // namespace

std::optional<Value> Interpreter::builtin(std::string_view name) {
  if (const auto found = builtins_.find(name); found != builtins_.end()) {
    return found->second;
  }
  std::optional<Value> value;
  if (is_builtin_type_name(name)) {
    value = builtin_class(name)->value();
  } else if (const auto function = find_builtin(fmt::format("builtins.{}", name))) {
    value = native(heap_.keep(std::string(name)), *function);
  } else if (stand_in_source("builtins").find(name) != std::string_view::npos) {
    // Parsing that source would double the work of one chain, whose names are not in it.
    value = own_global(*library("builtins"), name);
  }
  builtins_[heap_.keep(std::string(name))] = value;
  return value;
}

std::optional<Value> Interpreter::global(Module& module, std::string_view name) {
  if (const auto value = own_global(module, name)) {
    return value;
  }
  if (const auto value = starred_global(module, name)) {
    return value;
  }
  if (name == "__name__" || name == "__package__") {
    const bool is_own = name == "__name__" || module.is_package;
    return heap_.str(is_own ? module.name : module.name.substr(0, module.name.rfind('.')));
  }
  if (name == "__file__" && module.file) {
    return heap_.str(*module.file);
  }
  if (const auto value = module.origin == Module::Origin::Given ? given_name(name) : std::nullopt) {
    return value;
  }
  for (const ImplicitImport& row : kImplicitImports) {
    if (row.name == name && module.origin != Module::Origin::Imported) {
      return resolve(row.path);
    }
  }
  return builtin(name);
}

std::optional<Value> Interpreter::own_global(Module& module, std::string_view name) {
  if (const auto value =
          module.stand_in != nullptr ? own_global(*module.stand_in, name) : std::nullopt) {
    return value;
  }
  const auto found = module.globals.find(name);
  if (found == module.globals.end()) {
    return std::nullopt;
  }
  Global& entry = found->second;
  const UnitIndex now = module.now;
  const auto latest = [&]() -> const std::pair<const UnitIndex, std::optional<Value>>* {
    const auto after = entry.bindings.upper_bound(now);
    return after == entry.bindings.begin() ? nullptr : &*std::prev(after);
  };
  for (std::size_t i = entry.units.size(); i-- > 0;) {
    if (const auto* binding = latest(); binding != nullptr && binding->first >= entry.units[i]) {
      break;
    }
    if (entry.units[i] < now) {
      run_unit(module, entry.units[i]);
    }
  }
  const auto* binding = latest();
  if (binding == nullptr || !binding->second) {
    return std::nullopt;
  }
  const Value value = *binding->second;
  const bool is_data = value.kind() < Kind::Foreign || value.is(Kind::Instance);
  if (is_data && !std::exchange(entry.has_indirect_changers, true)) {
    add_indirect_changers(module, name, entry);
  }
  if (is_data || is_changeable(value)) {
    for (const UnitIndex changer : entry.changers) {
      if (changer > binding->first && changer < now) {
        run_unit(module, changer);
      }
    }
  }
  if (is_data && now == kModuleEnd && module.origin != Module::Origin::Library) {
    run_outside_changers(module, name, entry);
  }
  return latest()->second;
}

void Interpreter::run_outside_changers(const Module& module, std::string_view name, Global& entry) {
  while (entry.files_searched < files_.size()) {
    Module& other = *files_[entry.files_searched++];
    for (const auto& [callee, callers] : other.callers) {
      for (const UnitIndex caller : callers) {
        // A decorator runs with its definition, when that is read.
        if (&other != &module && other.units[caller].statement->kind == Form::Expression &&
            mentions(module, callee, name)) {
          run_unit(other, caller);
        }
      }
    }
  }
}

std::optional<Value> Interpreter::starred_global(Module& module, std::string_view name) {
  if (module.stars.empty()) {
    return std::nullopt;
  }
  if (const auto found = module.starred.find(name); found != module.starred.end()) {
    return found->second;
  }
  // Modules that star-import each other come back here, and find nothing.
  name = heap_.keep(std::string(name));
  module.starred[name] = std::nullopt;
  std::vector<UnitIndex> stars(module.stars.rbegin(), module.stars.rend());
  if (stars.size() > kMostStarsToSearch) {
    const std::string wanted = squashed(name);
    const auto others = std::stable_partition(stars.begin(), stars.end(), [&](UnitIndex star) {
      const std::string_view path = module.units[star].statement->text;
      return wanted.starts_with(squashed(path.substr(path.rfind('.') + 1)));
    });
    stars.erase(module.is_lazy ? others : stars.end(), stars.end());
  }
  std::optional<Value> value;
  for (std::size_t i = 0; i < stars.size() && !value; ++i) {
    run_unit(module, stars[i]);
    value = exported(module.units[stars[i]].value, name);
  }
  return module.starred[name] = value;
}

std::optional<Value> Interpreter::exported(Value source, std::string_view name) {
  if (source.is(Kind::Foreign)) {
    return find_in_library(fmt::format("{}.{}", source.as<Foreign>().path, name));
  }
  if (!source.is(Kind::Module)) {
    return std::nullopt;
  }
  auto& module = source.as<Module>();
  if (!module.globals.contains(name) && module.stars.empty()) {
    return std::nullopt;
  }
  const Scoped whole(module.now, kModuleEnd);
  const auto is_public = [&] {
    const std::optional<Value> listed = own_global(module, "__all__");
    return listed && listed->current().is_sequence()
               ? contains(*listed, heap_.str(std::string(name)))
               : !name.starts_with('_');
  };
  // A definition's decorator may add it to `__all__`, so that runs first.
  const auto entry = module.globals.find(name);
  const bool is_defined = entry != module.globals.end() && !entry->second.units.empty() &&
                          module.units[entry->second.units.back()].alias == nullptr;
  if (!is_defined && !is_public()) {
    return std::nullopt;
  }
  const std::optional<Value> value = own_global(module, name);
  return !is_public() ? std::nullopt : value ? value : starred_global(module, name);
}

std::optional<Value> Interpreter::module_attribute(Module& module, std::string_view name) {
  const Scoped whole(module.now, kModuleEnd);
  if (const auto value = own_global(module, name)) {
    return value;
  }
  if (name == "__name__" || name == "__file__") {
    return global(module, name);
  }
  if (Module* child = submodule(module, name)) {
    // After `from .alexnet import *`, the function hides its module.
    const bool is_starred = std::any_of(module.stars.begin(), module.stars.end(), [&](UnitIndex i) {
      return module.units[i].statement->text.substr(1) == name;
    });
    return (is_starred ? exported(child->value(), name) : std::nullopt).value_or(child->value());
  }
  return starred_global(module, name);
}

void Interpreter::apply_settings(Module& module) {
  const auto is_variable = [](const Syntax& node) { return node.kind == Form::Name; };
  for (UnitIndex index = 0; index < module.units.size(); ++index) {
    Unit& unit = module.units[index];
    const Syntax& statement = *unit.statement;
    const bool is_call = statement.kind == Form::Expression && statement[0].kind == Form::Call;
    if (unit.guard ||
        !(is_call || (statement.kind == Form::Assign && statement[0].kind != Form::Name))) {
      continue;
    }
    const std::span<const Syntax> values =
        (is_call ? statement[0] : statement).children().subspan(1);
    const auto root = module.globals.find(root_of(statement[0]).text);
    if (root != module.globals.end() && !root->second.units.empty() &&
        module.units[root->second.units.back()].alias != nullptr &&
        std::none_of(values.begin(), values.end(),
                     [&](const Syntax& value) { return any_node(value, is_variable); }) &&
        !std::exchange(unit.has_started, true)) {
      Frame frame(&module);
      execute(statement, frame);
    }
  }
}

void Interpreter::run_unit(Module& module, UnitIndex index) {
  Unit& unit = module.units[index];
  if (unit.has_started) {
    return;
  }
  tick();
  Value cause;
  if (unit.guard) {
    run_unit(module, *unit.guard);
    const Unit& guard = module.units[*unit.guard];
    cause = guard.value;
    if (unit.has_started || (!cause.is_unknown() && guard.outcome != unit.branch)) {
      return;
    }
  }
  unit.has_started = true;
  // It runs as it would have at the import, whatever is running now.
  const Scoped now(module.now, index);
  const Scoped importing(is_importing_, true);
  const Scoped gradients(is_grad_enabled, true);
  const Scoped views(view_guards_, 0);
  const Scoped raising(may_raise_, std::optional<Value>());
  const Location caller = here_;
  Frame frame;
  frame.module = &module;
  try {
    if (!cause.is_unknown()) {
      run_guarded_unit(unit, frame);
    }
  } catch (const Undecided& undecided) {
    cause = derived(undecided.unknown);
  } catch (const Raised& problem) {
    if (module.origin == Module::Origin::Given) {
      throw;
    }
    here_ = problem.location;
    cause = unknown(message_of(problem));
  }
  if (cause.is_unknown()) {
    unit.value = cause;
    const Syntax& statement = *unit.statement;
    if (unit.alias != nullptr) {
      bind(bound_name(*unit.alias), cause, frame);
    } else if (statement.kind != Form::If) {
      skip(statement.kind == Form::Try ? statement[0] : statement, cause, frame);
    }
  }
  here_ = caller;
}

void Interpreter::run_guarded_unit(Unit& unit, Frame& frame) {
  const Syntax& statement = *unit.statement;
  locate(statement, frame);
  if (unit.alias != nullptr && unit.alias->text == "*") {
    unit.value = imported_module(statement.text, frame);
  } else if (unit.alias != nullptr) {
    import(statement, *unit.alias, frame);
  } else if (statement.kind == Form::If) {
    unit.outcome = known(condition(statement[0], frame)).as_bool() ? 0 : 1;
  } else if (statement.kind != Form::Try) {
    execute(statement, frame);
  } else {
    try {
      execute_try_body(statement, frame);
      unit.outcome = 0;
    } catch (const Raised& problem) {
      const std::optional<std::size_t> handler = find_handler(statement, problem, frame);
      if (!handler) {
        throw;
      }
      unit.outcome = 1 + *handler;
    }
  }
}

}  // namespace tenspect::python
