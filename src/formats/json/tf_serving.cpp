#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "formats/json/json_dialects.hpp"
#include "formats/json/json_token.hpp"
#include "tenspect/error.hpp"

namespace tenspect {
namespace {

/// The text of a member that can be a row of a tensor; else empty.
std::string_view row_text_of(const JsonNode& member) {
  if (member.kind == JsonKind::Null) {
    return "null";
  }
  return is_non_finite_word(member.string) ? std::string_view(member.string) : member.numbers;
}

/// One field of the rows.
struct ServingColumn {
  /// A list with one entry for each row so far, not yet closed.
  std::string text;
  std::size_t rows = 0;
  bool has_numbers = false;
  TensorDescriptor stacked;
};

using ServingColumns = std::map<std::string_view, ServingColumn>;

ServingColumns columns_of(const JsonNode& list) {
  ServingColumns columns;
  for (const JsonNode& row : list.children) {
    for (const JsonNode& member : row.children) {
      ServingColumn& column = columns[member.key];
      column.has_numbers |= member.contains(JsonKind::Numbers);
      if (const std::string_view text = row_text_of(member); !text.empty()) {
        column.text.append(column.rows++ == 0 ? "[" : ",").append(text);
      }
    }
  }
  return columns;
}

/// Returns false unless every row has the field, in one shape.
bool stack_column(JsonCollector& collector, ServingColumn& column, std::size_t row_count) {
  if (column.rows != row_count) {
    return false;
  }
  const std::string text = std::move(column.text) + ']';
  try {
    column.stacked = describe_numbers(collector.parse(text));
  } catch (const Error&) {
    return false;  // Read row by row, a true fault is found again, at its place in the file.
  }
  return true;
}

}  // namespace

bool read_serving_rows(JsonCollector& collector, const std::string& name, const JsonNode& list) {
  const std::vector<JsonNode>& rows = list.children;
  if (std::any_of(rows.begin(), rows.end(),
                  [](const JsonNode& row) { return row.kind != JsonKind::Object; })) {
    return false;
  }
  ServingColumns columns = columns_of(list);
  for (auto& [key, column] : columns) {
    column.has_numbers |= column.rows == rows.size();  // Nothing but null and "NaN".
    if (column.has_numbers && !stack_column(collector, column, rows.size())) {
      return false;
    }
  }
  for (std::size_t i = 0; i < rows.size(); ++i) {
    for (const JsonNode& member : rows[i].children) {
      ServingColumn& column = columns[member.key];
      if (!column.has_numbers) {
        collector.set_aside(collector.name_under(name, fmt::format("{}.{}", i, member.key)),
                            member);
      } else if (i == 0) {
        collector.add_tensor(collector.name_under(name, member.key), std::move(column.stacked));
      }
    }
  }
  return true;
}

}  // namespace tenspect
