#include "plan/python/evaluate.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstdint>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "plan/python/interpreter.hpp"
#include "plan/python/library/formatting.hpp"

namespace tenspect::python {
namespace {

/// Of an op's text. Only a compound statement or a huge literal is longer.
constexpr std::uint32_t kLongestSiteBytes = 1000;

std::uintptr_t stack_position() {
  return reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
}

Error placed(const Location& location, const Error& error) {
  return location.node == nullptr ? error
                                  : location.module->source->error_at(location.node->mark, error);
}

}  // namespace

Remark remark_at(const Location& location, std::string message, Hint hint) {
  const bool has_file = location.module != nullptr && location.module->file;
  return {has_file ? *location.module->file : "",
          location.node == nullptr ? 0 : location.node->line, std::move(message), std::move(hint)};
}

Interpreter::Interpreter(const Program& program, Graph& graph)
    : program_(program), graph_(graph), stack_base_(stack_position()) {}

void Interpreter::tick(std::size_t steps) {
  steps_ += static_cast<std::int64_t>(steps);
  const auto stack_bytes = static_cast<std::int64_t>(stack_base_ - stack_position());
  if (steps_ > kStepLimit.maximum || stack_bytes > kStackLimit.maximum) {
    require_within(kStepLimit, steps_);
    require_within(kStackLimit, stack_bytes);
  }
}

Site Interpreter::site() const {
  if (here_.node == nullptr) {
    return {};
  }
  const Syntax& node = *here_.node;
  const std::uint32_t begin = here_.is_on_tensor ? node.mark : node.begin;
  return {{here_.module->file, node.line},
          here_.module->source->one_line(begin, std::min(node.end, begin + kLongestSiteBytes))};
}

void Interpreter::load_program() {
  for (const Let& let : program_.lets) {
    Module& module = let.is_json
                         ? add_module(Module::Origin::Library, let.name + "'s JSON",
                                      std::string(trimmed(let.text)), syntax::Grammar::Module)
                         : add_module(Module::Origin::Given, "", let.name + "=" + let.text,
                                      syntax::Grammar::Definitions);
    const std::span<const Syntax> statements = module.source->statements();
    if (statements.size() != 1 || statements[0].size() == 0) {
      fail("the value of {} is not one {}", let.name, let.is_json ? "JSON value" : "expression");
    }
    lets_.push_back({&let, &module});
  }
  for (const SourceText& file : program_.files) {
    Module& module =
        add_module(Module::Origin::Given, file.path, file.text, syntax::Grammar::Pasted);
    if (module.file) {
      add_import_roots(module);
    }
    if (program_.ops || &file != &program_.files.back()) {
      index_top_level(module);
      definitions_.push_back(&module);
      files_.push_back(&module);
    } else {
      main_ = &module;
    }
  }
  if (main_ == nullptr) {
    main_ =
        &add_module(Module::Origin::Given, "", program_.ops.value_or(""), syntax::Grammar::Pasted);
  }
  if (main_->name.find('.') == std::string::npos) {
    main_->name = "__main__";
  }
}

void Interpreter::run_program() {
  for (Module* module : definitions_) {
    apply_settings(*module);
  }
  Frame frame;
  frame.module = main_;
  frame.is_program = true;
  const std::span<const Syntax> statements = main_->source->statements();
  if (execute_block(statements, frame) == Flow::Lost) {
    skip_rest(statements, frame);
  }
  const bool ends_in_definition =
      !statements.empty() &&
      (statements.back().kind == Form::Function || statements.back().kind == Form::Class);
  if (ends_in_definition && std::none_of(graph_.nodes().begin(), graph_.nodes().end(),
                                         [](const Node& node) { return node.is_layout_op(); })) {
    call_lone_definition(*main_);
  }
  const bool has_run_layer =
      std::any_of(is_generator_.begin(), is_generator_.end(),
                  [](const auto& called) { return called.first->text == "forward"; });
  if (last_value_ && !has_run_layer && special_method(*last_value_, "forward")) {
    fail(ErrorKind::BadUsage,
         Hint{"call it, as in {}", {{"ops", "Net(...)(torch.randn(8, 3, 224, 224))"}}},
         "the code makes a {} and never calls it", type_name(*last_value_));
  }
  if (last_value_) {
    add_results(*last_value_, evaluation_.results);
  }
  if (unused_call_) {
    miss(*unused_call_);
  }
}

void Interpreter::add_results(Value value, std::vector<std::optional<NodeId>>& results) {
  tick();
  value = plain(as_tensor(value));
  if (value.is_tensor()) {
    results.emplace_back(value.as_node());
  } else if (value.is_unknown() && value.as<Unknown>().may_hold_tensor()) {
    miss(value);
    results.emplace_back();
  } else if (value.is_sequence()) {
    for (const Value part : value.items()) {
      add_results(part, results);
    }
  } else if (value.is(Kind::Dict)) {
    for (const Dict::Entry& entry : value.as<Dict>().entries) {
      add_results(entry.value, results);
    }
  }
  require_within(kNodeLimit, std::ssize(results));
}

std::string Interpreter::message_of(const Raised& raised) {
  if (raised.error) {
    return raised.error->message();
  }
  std::string text;
  try {
    const Value* arguments = raised.exception.as<Instance>().attributes.find("args");
    const bool has_text =
        arguments != nullptr && arguments->is_sequence() && !arguments->items().empty();
    text = has_text ? str_of(*this, arguments->items().front()) : "";
  } catch (const Undecided&) {
    text.clear();
  }
  constexpr std::size_t kLongestMessageBytes = 300;
  return fmt::format("{}{}{}", type_name(raised.exception), text.empty() ? "" : ": ",
                     excerpt(text, kLongestMessageBytes));
}

template <class Work>
std::optional<Error> Interpreter::error_from(const Work& work) {
  std::optional<Error> error;
  try {
    work();
  } catch (const Raised& raised) {
    error = placed(raised.location, raised.error.value_or(Error(message_of(raised))));
  } catch (const Undecided& undecided) {
    miss(undecided.unknown);
  } catch (const syntax::CodeError&) {
    throw;
  } catch (const Error& thrown) {
    if (thrown.kind() == ErrorKind::Cancelled) {
      throw;
    }
    error = placed(here_, thrown);
  }
  if (missing_name_ && !error) {
    const auto& name = missing_name_->as<Unknown>();
    std::erase_if(gaps_, [&](Value gap) { return gap.as<Unknown>().cause == name.cause; });
    error = placed(name.origin, Error(ErrorKind::BadUsage, name.cause, name.hint));
  }
  return error;
}

Evaluation Interpreter::run() {
  load_program();
  if (const std::int64_t count = main_->source->lines_left_out(); count > 0) {
    evaluation_.notes.push_back(
        fmt::format("left out {} of output, traceback or prose", count_text(count, "line")));
  }
  evaluation_.error = error_from([&] { run_program(); });
  for (const Value gap : gaps_) {
    const auto& cause = gap.as<Unknown>();
    evaluation_.unknowns.push_back(remark_at(cause.origin, cause.cause, cause.hint));
  }
  for (const auto& [statement, names] : listed_assumptions_) {
    evaluation_.assumed.push_back(
        {"", 0, fmt::format("{}: {}", statement, fmt::join(names, ", ")), {}});
  }
  return std::move(evaluation_);
}

std::vector<std::int64_t> Interpreter::run_for_integers() {
  load_program();
  std::vector<std::int64_t> integers;
  const std::optional<Error> error = error_from([&] {
    const std::span<const Syntax> statements = main_->source->statements();
    if (statements.size() != 1 || statements[0].kind != Form::Expression) {
      fail("expected integers, such as 2,3");
    }
    Frame frame{main_};
    const Syntax& expression = statements[0][0];
    // A list alone is no index of a bare chain here.
    const bool is_list = expression.kind == Form::Subscript && expression[0].kind == Form::Implicit;
    const Value whole = evaluate(is_list ? expression[1] : expression, frame);
    for (const Value part : whole.is_sequence() ? whole.items() : std::vector{whole}) {
      for (const Value number : part.is_sequence() ? part.items() : std::vector{part}) {
        if (number.is_unknown()) {
          missing_name_ = number;
          return;
        }
        integers.push_back(number.as_int());
      }
    }
  });
  if (error) {
    throw Error(*error);
  }
  return integers;
}

Evaluation evaluate(const Program& program, Graph& graph) {
  return Interpreter(program, graph).run();
}

std::vector<std::int64_t> evaluate_integers(std::string_view text, const std::vector<Let>& lets) {
  Program program;
  program.ops = text;
  program.lets = lets;
  Graph graph(Rules::Torch);
  return Interpreter(program, graph).run_for_integers();
}

}  // namespace tenspect::python
