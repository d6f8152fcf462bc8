#include "formats/arrow/arrow_column.hpp"

#include <algorithm>
#include <numeric>
#include <optional>
#include <unordered_set>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/names.hpp"
#include "base/text.hpp"

namespace tenspect {
namespace {

/// Each item repeats it.
constexpr Limit kArrowNameLimit{"bytes in an Arrow column's name", kKiB};
constexpr Limit kArrowColumnLimit{"Arrow columns", 100'000};

/// The extent of lists inside an empty one.
constexpr std::int64_t kUnknownExtent = -1;

void add_columns(const ArrowField& field, ArrowColumn column, std::vector<ArrowColumn>& columns) {
  require_within(kArrowNameLimit, std::ssize(column.name));
  const bool is_nested = field.kind >= ArrowKind::List && field.kind <= ArrowKind::Struct;
  if (field.kind == ArrowKind::Unread) {
    column.unread_reason = fmt::format("the Arrow type {} is not read", field.type_name);
  } else if (field.dictionary_id && field.kind > ArrowKind::TextView) {
    column.unread_reason = fmt::format("an Arrow dictionary of {} is not read", field.type_name);
  } else if (field.kind == ArrowKind::FixedList && field.children[0].kind != ArrowKind::Number &&
             (field.tensor_shape || field.list_size == 0)) {
    column.unread_reason =
        fmt::format("this {} of {} is not read", field.type_name, field.children[0].type_name);
  }
  if (!is_nested || !column.unread_reason.empty()) {
    column.leaf = &field;
    columns.push_back(std::move(column));
    require_within(kArrowColumnLimit, std::ssize(columns));
    return;
  }
  for (std::size_t i = 0; i < field.children.size(); ++i) {
    const ArrowField& child = field.children[i];
    ArrowColumn inner{join_name(column.name, field.kind == ArrowKind::Struct ? child.name : ""),
                      column.path};
    inner.path.push_back(i);
    add_columns(child, std::move(inner), columns);
  }
}

/// From the top of the schema down to the leaf.
std::vector<ArrayCursor> levels_of(const ArrowBatch& batch, const ArrowColumn& column,
                                   DecodingBudget& budget) {
  std::vector<ArrayCursor> levels;
  const std::vector<ArrowArray>* arrays = &batch.arrays;
  for (const std::size_t place : column.path) {
    levels.emplace_back((*arrays)[place], budget);
    arrays = &(*arrays)[place].children;
  }
  return levels;
}

/// The entries of one level from `first` up to `end`.
struct EntryRange {
  std::int64_t first = 0;
  std::int64_t end = 0;
};

EntryRange children_of(ArrayCursor& level, EntryRange range) {
  if (range.first == range.end) {
    return {};
  }
  const EntryRange children{level.start_of(range.first), level.start_of(range.end)};
  if (children.end < children.first) {
    fail("the file is damaged: a list ends before it starts");
  }
  return children;
}

/// Cuts one batch's numbers into blocks, each of successive rows that differ only in length.
class NumberColumnReader {
 public:
  NumberColumnReader(std::vector<ArrayCursor> levels, Tensor numbers, const ArrowColumn& column,
                     const BatchContext& context)
      : levels_(std::move(levels)),
        numbers_(std::move(numbers)),
        column_(column),
        context_(context) {
    part_.is_widened = numbers_.dtype() != column.leaf->dtype;
    levels_.pop_back();
    const auto list = std::ranges::find_if(
        levels_, [](const ArrayCursor& level) { return level.field().kind != ArrowKind::Struct; });
    has_lengths_ = list != levels_.end() && list->field().kind == ArrowKind::List;
  }

  ColumnPart read(std::int64_t row_count) && {
    const bool is_regular = std::ranges::none_of(levels_, [](const ArrayCursor& level) {
      return level.field().kind == ArrowKind::List || level.has_nulls();
    });
    if (is_regular && row_count > 0) {
      run_ = {0, row_count, *measure(0, {0, row_count}), shape_};
    }
    for (std::int64_t row = 0; !is_regular && row < row_count; ++row) {
      if (const std::optional<std::int64_t> start = measure(0, {row, row + 1})) {
        extend_run(row, *start);
      } else {
        finish_run();
        add_entries(join_name(std::to_string(context_.first_item + row), column_.name), 0, row);
      }
    }
    finish_run();
    return std::move(part_);
  }

 private:
  struct Run {
    std::int64_t first_row = 0;
    std::int64_t row_count = 0;
    /// Among the numbers.
    std::int64_t start = 0;
    /// Of its first row that is not empty.
    Shape shape;
    std::vector<std::uint32_t> starts{0};
  };

  /// Sets `shape_` to that of each of the entries of level `depth`, and returns where their numbers
  /// start. Nothing if a list in them is ragged or null.
  std::optional<std::int64_t> measure(std::size_t depth, EntryRange range) {
    shape_.clear();
    for (ArrayCursor& level : std::span(levels_).subspan(depth)) {
      const ArrowField& field = level.field();
      std::int64_t extent = field.kind == ArrowKind::List ? kUnknownExtent : field.list_size;
      for (std::int64_t entry = range.first;
           (field.kind == ArrowKind::List || level.has_nulls()) && entry < range.end; ++entry) {
        const EntryRange children = children_of(level, {entry, entry + 1});
        const std::int64_t length = children.end - children.first;
        if (level.is_null(entry) || (entry > range.first && length != extent)) {
          return std::nullopt;
        }
        extent = length;
      }
      if (field.kind != ArrowKind::Struct) {
        shape_.push_back(extent);
      }
      range = children_of(level, range);
    }
    return range.first;
  }

  /// The numbers from `start` on, with a last axis that is a `fixed_shape_tensor` opened out.
  [[nodiscard]] Tensor view(std::int64_t start, Shape shape) const {
    std::ranges::replace(shape, kUnknownExtent, 0);
    std::vector<std::size_t> axes(shape.size());
    std::iota(axes.begin(), axes.end(), 0);
    if (const ArrowField* const list = levels_.empty() ? nullptr : &levels_.back().field();
        list != nullptr && list->tensor_shape) {
      shape.pop_back();
      axes.pop_back();
      for (const std::size_t axis : list->tensor_axes) {
        axes.push_back(shape.size() + axis);
      }
      shape.insert(shape.end(), list->tensor_shape->begin(), list->tensor_shape->end());
    }
    require_within(kRankLimit, std::ssize(shape));
    const Layout dense = Layout::contiguous(std::move(shape));
    return {numbers_.dtype(), Layout(dense.shape(), dense.strides(), start).permuted(axes),
            numbers_.handle(), TensorLocation::Host, context_.provenance};
  }

  void extend_run(std::int64_t row, std::int64_t start) {
    const std::int64_t length = has_lengths_ ? shape_[0] : 1;
    const bool is_alike = length == 0 || run_.starts.back() == 0 ||
                          std::equal(shape_.begin() + (has_lengths_ ? 1 : 0), shape_.end(),
                                     run_.shape.begin() + (has_lengths_ ? 1 : 0));
    if (!is_alike || length > UINT32_MAX - run_.starts.back()) {
      finish_run();
    }
    require_within({"entries in an Arrow list", UINT32_MAX}, length);
    run_.first_row = run_.row_count == 0 ? row : run_.first_row;
    if (run_.starts.back() == 0) {
      run_.start = start;
      run_.shape = shape_;
    }
    ++run_.row_count;
    run_.starts.push_back(run_.starts.back() + static_cast<std::uint32_t>(length));
  }

  void finish_run() {
    Run run = std::exchange(run_, {});
    if (run.row_count == 0) {
      return;
    }
    const std::size_t first_item = context_.first_item + run.first_row;
    if (!has_lengths_) {
      run.shape.insert(run.shape.begin(), run.row_count);
      part_.blocks.push_back(ItemBlock::rows(view(run.start, std::move(run.shape)), first_item));
      return;
    }
    // With nothing in it to show its inner extents, it is JSON's `[]`.
    const bool is_bare =
        run.starts.back() == 0 && std::ranges::count(run.shape, kUnknownExtent) > 0;
    run.shape[0] = run.starts.back();
    const Tensor values = view(run.start, std::move(run.shape));
    part_.blocks.push_back(
        ItemBlock::segments(is_bare ? values.with_layout(Layout::contiguous({0})) : values,
                            std::make_shared<Positions::element_type>(run.starts), first_item));
  }

  /// As in JSON, each entry of a ragged list is a tensor of its own.
  void add_entries(const std::string& name, std::size_t depth, std::int64_t entry) {
    require_within(kTensorCountLimit, std::ssize(part_.entries) + std::ssize(part_.nulls));
    if (const std::optional<std::int64_t> start = measure(depth, {entry, entry + 1})) {
      part_.entries.emplace_back(name, view(*start, shape_));
    } else if (ArrayCursor& level = levels_[depth]; level.is_null(entry)) {
      part_.nulls.push_back(name);
    } else {
      const bool is_struct = level.field().kind == ArrowKind::Struct;
      const EntryRange children = children_of(level, {entry, entry + 1});
      for (std::int64_t child = children.first; child < children.end; ++child) {
        add_entries(join_name(name, is_struct ? "" : std::to_string(child - children.first)),
                    depth + 1, child);
      }
    }
  }

  /// Those above the leaf.
  std::vector<ArrayCursor> levels_;
  Tensor numbers_;
  const ArrowColumn& column_;
  const BatchContext& context_;
  /// Whether the rows' first axis is a list of any length.
  bool has_lengths_ = false;
  Shape shape_;
  Run run_;
  ColumnPart part_;
};

MetadataValue text_value_at(std::span<ArrayCursor> levels, std::int64_t entry,
                            std::int64_t& room_bytes) {
  ArrayCursor& level = levels.front();
  room_bytes -= std::int64_t{sizeof(MetadataValue)};
  if (level.is_null(entry)) {
    return {};
  }
  if (levels.size() == 1) {
    std::optional<std::string> text = level.text_at(entry);
    room_bytes -= text ? std::ssize(*text) : 0;
    return text ? MetadataValue{std::move(*text)} : MetadataValue{};
  }
  if (level.field().kind == ArrowKind::Struct) {
    return text_value_at(levels.subspan(1), entry, room_bytes);
  }
  MetadataValue::List list;
  const EntryRange children = children_of(level, {entry, entry + 1});
  for (std::int64_t child = children.first; child < children.end && room_bytes >= 0; ++child) {
    list.push_back(text_value_at(levels.subspan(1), child, room_bytes));
  }
  return {std::move(list)};
}

}  // namespace

std::vector<ArrowColumn> columns_of(const ArrowSchema& schema) {
  std::vector<ArrowColumn> columns;
  for (std::size_t i = 0; i < schema.fields.size(); ++i) {
    add_columns(schema.fields[i], {schema.fields[i].name, {i}}, columns);
  }
  std::unordered_set<std::string_view> names;
  for (const ArrowColumn& column : columns) {
    if (!names.insert(column.name).second) {
      fail("two columns have the name '{}' (rename one)", excerpt(column.name));
    }
  }
  return columns;
}

ColumnPart read_number_column(const ArrowBatch& batch, const ArrowColumn& column,
                              const BatchContext& context) {
  std::vector<ArrayCursor> levels = levels_of(batch, column, *context.budget);
  std::optional<Tensor> numbers = levels.back().numbers();
  if (!numbers) {
    return {.would_be_rounded = true};
  }
  return NumberColumnReader(std::move(levels), std::move(*numbers), column, context)
      .read(batch.row_count);
}

bool read_text_column(const ArrowBatch& batch, const ArrowColumn& column,
                      const BatchContext& context, std::int64_t& room_bytes, Metadata& metadata) {
  std::vector<ArrayCursor> levels = levels_of(batch, column, *context.budget);
  for (std::int64_t row = 0; row < batch.row_count && room_bytes >= 0; ++row) {
    metadata.push_back({join_name(std::to_string(context.first_item + row), column.name),
                        text_value_at(levels, row, room_bytes)});
    room_bytes -= std::ssize(metadata.back().key);
  }
  return room_bytes >= 0;
}

}  // namespace tenspect
