// Cuts a module's top level into the units that run lazily.

#include <algorithm>
#include <span>

#include "plan/python/module.hpp"

namespace tenspect::python {
namespace {

using Visit = std::function<void(std::string_view)>;

void for_each_target_name(const Syntax& target, const Visit& visit) {
  if (target.kind == Form::Name) {
    visit(target.text);
  } else if (target.kind != Form::Attribute && target.kind != Form::Subscript) {
    for (const Syntax& part : target.children()) {
      for_each_target_name(part, visit);
    }
  }
}

/// `if TYPE_CHECKING: <imports> else: sys.modules[__name__] = ...`, where the imports say what the
/// package loads on demand.
bool is_lazy_export(const Syntax& statement) {
  return any_node(statement[0], [](const Syntax& node) { return node.text == "TYPE_CHECKING"; }) &&
         any_node(statement[2], [](const Syntax& node) {
           return node.kind == Form::Subscript && node[0].text == "modules";
         });
}

class Indexer {
 public:
  explicit Indexer(Module& module) : module_(module) {}

  void add_block(std::span<const Syntax> statements, std::optional<UnitIndex> guard,
                 std::size_t branch) {
    for (const Syntax& statement : statements) {
      add_statement({&statement, nullptr, guard, branch});
    }
  }

 private:
  UnitIndex add(const Unit& unit) {
    module_.units.push_back(unit);
    return module_.units.size() - 1;
  }

  void add_statement(Unit unit) {
    const Syntax& statement = *unit.statement;
    if (statement.kind == Form::Import || statement.kind == Form::ImportFrom) {
      for (const Syntax& alias : statement.children()) {
        unit.alias = &alias;
        (alias.text == "*" ? module_.stars : module_.globals[bound_name(alias)].units)
            .push_back(add(unit));
      }
    } else if (statement.kind == Form::If && is_lazy_export(statement)) {
      module_.is_lazy = true;
      add_block(statement[1].children(), unit.guard, unit.branch);
    } else if (statement.kind == Form::If) {
      const UnitIndex test = add(unit);
      add_block(statement[1].children(), test, 0);
      add_block(statement[2].children(), test, 1);
    } else if (statement.kind == Form::Try) {
      const UnitIndex body = add(unit);
      add_effects(statement[0], body);
      for (std::size_t i = 0; i < statement[1].size(); ++i) {
        add_block(statement[1][i][1].children(), body, 1 + i);
      }
      add_block(statement[2].children(), body, 0);
      add_block(statement[3].children(), unit.guard, unit.branch);
    } else {
      add_effects(statement, add(unit));
    }
  }

  void add_effects(const Syntax& node, UnitIndex index) {
    for_each_bound_name(
        node, [&](std::string_view name) { module_.globals[name].units.push_back(index); });
    add_changes(node, index);
  }

  void add_change(const Syntax& expression, UnitIndex index) {
    if (const Syntax& root = root_of(expression); root.kind == Form::Name) {
      module_.globals[root.text].changers.push_back(index);
    }
  }

  /// Of a decorator, or a call whose result is dropped.
  void add_call(const Syntax& call, UnitIndex index) {
    const Syntax& callee = call.kind == Form::Call ? call[0] : call;
    if (callee.kind != Form::Name) {
      add_change(callee, index);
    } else if (callee.text == "setattr" && call.size() > 1) {
      add_change(call[1], index);
    } else {
      module_.callers[callee.text].push_back(index);
    }
  }

  void add_changes(const Syntax& node, UnitIndex index) {
    if (node.kind == Form::Function || node.kind == Form::Class) {
      for (const Syntax& decorator : node[0].children()) {
        add_call(decorator, index);
      }
    } else if (node.kind == Form::Expression && node[0].kind == Form::Call) {
      add_call(node[0], index);
    } else if (node.kind == Form::Group || node.kind >= Form::Expression) {
      for (const Syntax& target : targets_of(node)) {
        if (target.kind == Form::Attribute || target.kind == Form::Subscript) {
          add_change(target, index);
        }
      }
      for (const Syntax& child : node.children()) {
        add_changes(child, index);
      }
    }
  }

  Module& module_;
};

}  // namespace

std::span<const Syntax> targets_of(const Syntax& node) {
  switch (node.kind) {
    case Form::Assign:
      return node.children().first(node.size() - 1);
    case Form::AnnAssign:
      return node.children().first(node[2].present() ? 1 : 0);
    case Form::AugAssign:
    case Form::For:
    case Form::Walrus:
    case Form::TypeAlias:
      return node.children().first(1);
    case Form::WithItem:
      return node.children().last(1);
    case Form::Delete:
      return node.children();
    default:
      return {};
  }
}

void for_each_bound_name(const Syntax& statement, const Visit& visit) {
  switch (statement.kind) {
    case Form::Function:
    case Form::Class:
      visit(statement.text);
      return;
    case Form::Lambda:
      return;
    case Form::Alias:
      visit(bound_name(statement));
      return;
    case Form::Handler:
    case Form::MatchAs:
    case Form::MatchStar:
      if (!statement.text.empty()) {
        visit(statement.text);
      }
      break;
    default:
      for (const Syntax& target : targets_of(statement)) {
        for_each_target_name(target, visit);
      }
  }
  for (const Syntax& child : statement.children()) {
    for_each_bound_name(child, visit);
  }
}

std::string_view bound_name(const Syntax& alias) {
  return alias[0].present() ? alias[0].text : alias.text.substr(0, alias.text.find('.'));
}

void index_top_level(Module& module) {
  Indexer(module).add_block(module.source->statements(), std::nullopt, 0);
}

}  // namespace tenspect::python
