#include "support/syntax_dump.hpp"

#include <fmt/format.h>

#include <bit>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "base/text.hpp"

namespace tenspect::test {
namespace {

using syntax::Kind;
using syntax::Node;

std::string_view kind_name(Kind kind) {
  static const std::vector<std::string_view> names = words_of(
      "Absent Group None True False Ellipsis Integer Float Imaginary String Bytes FString "
      "Formatted Name Implicit Tuple List Set Dict Starred Attribute Subscript Slice Call Keyword "
      "Unary Binary Boolean Compare Comparison Conditional Walrus Lambda ListComprehension "
      "SetComprehension Generator DictComprehension ForClause Await Yield YieldFrom Expression "
      "Assign AugAssign AnnAssign Return Delete Pass Break Continue Raise Assert Global Nonlocal "
      "Import ImportFrom Alias If While For With WithItem Try Handler Function Body Parameter "
      "Class TypeAlias TypeParameter Match Case MatchValue MatchSequence MatchStar MatchMapping "
      "MatchClass MatchAs MatchOr");
  return names.at(static_cast<std::size_t>(kind));
}

std::string dumped_text(const Node& node) {
  if (node.kind == Kind::Integer) {
    const auto value = syntax::integer_value(node);
    return value ? std::to_string(*value) : "big";
  }
  if (node.kind == Kind::Float || node.kind == Kind::Imaginary) {
    return fmt::format("{:016x}", std::bit_cast<std::uint64_t>(syntax::float_value(node)));
  }
  if (node.kind < Kind::Integer || (node.kind >= Kind::Pass && node.kind <= Kind::Continue)) {
    return {};
  }
  std::string text;
  for (const char letter : node.text) {
    const auto byte = static_cast<unsigned char>(letter);
    text += byte < ' ' || byte > '~' || byte == '\\' ? fmt::format("\\{:02x}", byte)
                                                     : std::string(1, letter);
  }
  return text;
}

/// Whether `ast` gives the node a place that means the same.
bool has_place(const Node& node, const Node& parent) {
  switch (node.kind) {
    case Kind::Comparison:
    case Kind::ForClause:
    case Kind::WithItem:
    case Kind::Case:
    case Kind::Parameter:
    case Kind::Generator:
    case Kind::Formatted:
      return false;
    default:
      return (node.kind != Kind::Keyword || parent.kind != Kind::MatchClass) &&
             parent.kind != Kind::FString && parent.kind != Kind::Alias &&
             parent.kind != Kind::Global && parent.kind != Kind::Nonlocal &&
             (parent.kind != Kind::Formatted || &node == &parent[0]);
  }
}

void dump_node(const Node& node, const Node& parent, bool places, std::string& dump) {
  if (!node.present()) {
    dump += '_';
    return;
  }
  if (node.kind == Kind::Group || node.kind == Kind::Body) {
    const auto items = node.kind == Kind::Body ? syntax::statements_of(parent) : node.children();
    dump += '[';
    for (const Node& item : items) {
      dump += &item == items.data() ? "" : " ";
      dump_node(item, node, places, dump);
    }
    dump += ']';
    return;
  }
  dump.append("(").append(kind_name(node.kind));
  if (places && has_place(node, parent)) {
    dump += fmt::format("@{}:{}-{}", node.line, node.begin, node.end);
  }
  if (node.op != syntax::Operator::Nothing) {
    dump.append(" ").append(node.op == syntax::Operator::KeywordOnly ? "keyword"
                                                                     : syntax::spelling(node.op));
  }
  if (const std::string text = dumped_text(node); !text.empty()) {
    dump.append(" '").append(text).append("'");
  }
  for (const Node& child : node.children()) {
    dump += ' ';
    dump_node(child, node, places, dump);
  }
  dump += ')';
}

}  // namespace

std::string dump_of(const syntax::Source& source, bool places) {
  std::string dump;
  for (const Node& statement : source.statements()) {
    dump_node(statement, Node(), places, dump);
    dump += '\n';
  }
  return dump;
}

}  // namespace tenspect::test
