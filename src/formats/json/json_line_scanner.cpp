#include "formats/json/json_line_scanner.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <deque>
#include <limits>
#include <map>
#include <optional>
#include <span>
#include <unordered_map>
#include <utility>

#include "base/names.hpp"
#include "formats/json/json_dialects.hpp"
#include "formats/json/json_token.hpp"
#include "formats/json/json_value_readers.hpp"
#include "formats/text/field_sense.hpp"
#include "io/spill.hpp"
#include "layout/dtype_table.hpp"
#include "runtime/scratch.hpp"

namespace tenspect {
namespace {

/// Far beyond any dataset's, and far within the limits, which `JsonParser` enforces.
constexpr std::size_t kDeepestPlainList = 8;
constexpr std::size_t kLongestPlainName = 200;

/// Those before `Words` are kept.
enum class ScannedKind : std::uint8_t {
  Bool,
  Integer,
  Float,
  EmptyList,
  Null,
  Words,
  Label,
  QuotedNumbers,
  Group
};

/// The values of one field that will be one `ItemBlock`.
struct StagedBlock {
  std::vector<std::uint32_t> items;
  /// As `ItemBlock::segments` takes them.
  std::vector<std::uint32_t> starts{0};
  std::vector<const std::int64_t*> values;
};

/// The kind, and the shape with a first extent of 0.
using BlockForm = std::pair<ScannedKind, Shape>;

struct StagedField {
  ScannedField scanned;
  /// Where it was first seen, and the field that came next: most lines are like the one before.
  const StagedField* parent = nullptr;
  std::string_view key;
  StagedField* next = nullptr;
  DialectKey dialect = DialectKey::None;
  bool is_unsettled = false;
  std::optional<FieldSense> sense;
  std::size_t last_item = SIZE_MAX;
  std::map<BlockForm, StagedBlock> blocks;
  std::pair<const BlockForm, StagedBlock>* last_block = nullptr;
};

/// A value of the line that is being scanned.
struct ScannedCell {
  StagedField* field = nullptr;
  ScannedKind kind = ScannedKind::Group;
  /// For a null that shows its field to be text.
  bool is_text = false;
  std::uint8_t rank = 0;
  const std::int64_t* values = nullptr;
  std::array<std::uint32_t, kDeepestPlainList> shape{};
};

const char* skip_line_space(const char* at) {
  while (*at == ' ' || *at == '\t' || *at == '\r') {
    ++at;
  }
  return at;
}

/// Token ids take a quarter of the room this way, and are widened as they are read.
DType narrowest_dtype(ScannedKind kind, const StagedBlock& block, std::int64_t inner_count) {
  if (kind != ScannedKind::Integer) {
    return kind == ScannedKind::Bool ? DType::Bool : DType::Float64;
  }
  std::int64_t bits = 0;
  for (std::size_t row = 0; row < block.values.size(); ++row) {
    for (const std::int64_t value :
         std::span(block.values[row], (block.starts[row + 1] - block.starts[row]) * inner_count)) {
      bits |= value ^ (value >> 63);
    }
  }
  return bits <= INT8_MAX    ? DType::Int8
         : bits <= INT16_MAX ? DType::Int16
         : bits <= INT32_MAX ? DType::Int32
                             : DType::Int64;
}

template <class Element>
ByteRange packed_values(const StagedBlock& block, std::int64_t inner_count) {
  const Scratch packed(block.starts.back() * inner_count * sizeof(Element));
  Element* out = packed.as<Element>().data();
  for (std::size_t row = 0; row < block.values.size(); ++row) {
    const std::int64_t count = (block.starts[row + 1] - block.starts[row]) * inner_count;
    out = std::transform(block.values[row], block.values[row] + count, out,
                         [](std::int64_t value) { return static_cast<Element>(value); });
  }
  Spill spill(std::ssize(packed.bytes()));
  spill.append(packed.bytes());
  return std::move(spill).finish();
}

ItemBlock finished_block(const BlockForm& form, StagedBlock staged,
                         const std::shared_ptr<const Provenance>& provenance) {
  const bool is_scalar = form.second.empty();
  Shape shape = is_scalar ? Shape{0} : form.second;
  shape[0] = 1;
  const std::int64_t inner_count = Layout::contiguous(shape).element_count();
  shape[0] = staged.starts.back();
  const DType dtype = narrowest_dtype(form.first, staged, inner_count);
  constexpr std::array kPackers{packed_values<std::int8_t>, packed_values<std::int16_t>,
                                packed_values<std::int32_t>, packed_values<std::int64_t>};
  ByteRange bytes = kPackers.at(std::countr_zero(unpacked_width(dtype)))(staged, inner_count);
  const Tensor values =
      Tensor(dtype, Layout::contiguous(std::move(shape)),
             Existing{saved_storage(dtype, std::move(bytes))}, TensorLocation::Host, provenance)
          .cast(form.first == ScannedKind::Integer ? DType::Int64 : dtype);
  const std::uint32_t first_item = staged.items.front();
  // The copy has no spare capacity.
  ItemBlock block =
      is_scalar ? ItemBlock::rows(values, first_item)
                : ItemBlock::segments(
                      values, std::make_shared<Positions::element_type>(staged.starts), first_item);
  for (std::uint32_t& item : staged.items) {
    item -= first_item;
  }
  block.scatter(std::move(staged.items));
  return block;
}

/// Each `scan_` function takes the start of a value and returns its end, or null if it is not
/// plain.
class LineScanner {
 public:
  LineScanner(std::string_view text, const std::set<std::string>& unsettled_fields)
      : text_(text),
        unsettled_fields_(unsettled_fields),
        // A value and its comma take at least two bytes.
        values_((text.size() / 2 + 2) * sizeof(std::int64_t)),
        out_(values_.as<std::int64_t>().data()) {}

  ScannedLines scan(const std::shared_ptr<const Provenance>& provenance) && {
    StagedField& root = field_named({});
    const char* const end = text_.data() + text_.size();
    for (const char* at = skip_json_space(text_.data()); at < end; at = skip_json_space(at)) {
      cells_.clear();
      last_field_ = &root;
      const char* line_end = scan_value(at, root);
      line_end = line_end == nullptr ? nullptr : skip_line_space(line_end);
      if (line_end == end || (line_end != nullptr && *line_end == '\n')) {
        keep_cells();
      } else {
        lines_.left_lines.push_back({lines_.item_count, at - text_.data()});
        line_end = std::find(at, end, '\n');
      }
      ++lines_.item_count;
      at = line_end;
    }
    Positions last_starts;
    for (StagedField& field : fields_) {
      ScannedField& scanned = lines_.fields.emplace_back(std::move(field.scanned));
      for (auto& [form, block] : field.blocks) {
        (form.first == ScannedKind::Null        ? scanned.nulls
         : form.first == ScannedKind::EmptyList ? scanned.empty_lists
                                                : scanned.numbers)
            .emplace_back(finished_block(form, std::move(block), provenance))
            .share_starts(last_starts);
      }
    }
    return std::move(lines_);
  }

 private:
  StagedField& field_named(const std::string& name) {
    StagedField*& field = fields_by_name_[name];
    if (field == nullptr) {
      field = &fields_.emplace_back();
      field->scanned.name = name;
      field->is_unsettled = unsettled_fields_.contains(name);
    }
    return *field;
  }

  /// Null if the line has had it already, or its name is not plain.
  StagedField* member_of(const StagedField& parent, std::string_view key) {
    StagedField* field = last_field_->next;
    if (field == nullptr || field->parent != &parent || field->key != key) {
      const std::string name = join_name(parent.scanned.name, key);
      if (key.empty() || key.find('\\') != std::string_view::npos ||
          name.size() > kLongestPlainName) {
        return nullptr;
      }
      field = last_field_->next = &field_named(name);
      field->parent = &parent;
      field->key = std::string_view(field->scanned.name).substr(name.size() - key.size());
      field->dialect = dialect_of_key(key);
    }
    last_field_ = field;
    return std::exchange(field->last_item, lines_.item_count) == lines_.item_count ? nullptr
                                                                                   : field;
  }

  const char* scan_value(const char* at, StagedField& field) {
    if (*at == '{') {
      return scan_object(at, field);
    }
    const char first = *at == '[' ? *skip_line_space(at + 1) : '\0';
    if (first == '{') {
      return scan_objects(at, field);
    }
    ScannedCell& cell = cells_.emplace_back();
    cell.field = &field;
    cell.values = out_;
    if (*at == '"' || first == '"') {
      return field.is_unsettled ? nullptr : scan_text(at, cell);
    }
    if (first == ']') {
      cell.kind = ScannedKind::EmptyList;
      cell.rank = 1;
      return skip_line_space(at + 1) + 1;
    }
    if (std::string_view(at, text_.data() + text_.size()).starts_with("null")) {
      cell.kind = ScannedKind::Null;
      store(out_++, std::numeric_limits<double>::quiet_NaN());
      return field.is_unsettled ? nullptr : at + 4;
    }
    return scan_numbers(at, cell);
  }

  /// Calls `scan_entry` for each entry of the list or object that opens at `at`; it has some.
  template <class ScanEntry>
  static const char* scan_entries(const char* at, const ScanEntry& scan_entry) {
    const char closing = *at == '[' ? ']' : '}';
    do {
      at = scan_entry(skip_line_space(at + 1));
      if (at == nullptr) {
        return nullptr;
      }
      at = skip_line_space(at);
    } while (*at == ',');
    return *at == closing ? at + 1 : nullptr;
  }

  const char* scan_object(const char* at, StagedField& field) {
    const std::size_t first_cell = cells_.size();
    cells_.emplace_back().field = &field;
    if (const char* const next = skip_line_space(at + 1); *next == '}') {
      return next + 1;
    }
    DialectKey dialect = DialectKey::OfTensor;
    bool has_null = false;
    at = scan_entries(at, [&](const char* key) -> const char* {
      const char* const key_end = *key == '"' ? end_of_valid_string(key) : nullptr;
      StagedField* const member =
          key_end == nullptr ? nullptr : member_of(field, {key + 1, key_end - 1});
      if (member == nullptr || *skip_line_space(key_end) != ':') {
        return nullptr;
      }
      dialect = std::max(dialect, member->dialect);
      const char* const value = skip_line_space(skip_line_space(key_end) + 1);
      has_null = has_null || *value == 'n';
      return scan_value(value, *member);
    });
    if (has_null) {
      judge_nulls(field, std::span(cells_).subspan(first_cell));
    }
    return dialect == DialectKey::Data || dialect == DialectKey::Telling ? nullptr : at;
  }

  static void judge_nulls(const StagedField& object, std::span<ScannedCell> cells) {
    const auto has_kind = [&](ScannedKind first, ScannedKind last) {
      return std::ranges::any_of(
          cells, [&](const ScannedCell& cell) { return cell.kind >= first && cell.kind <= last; });
    };
    const bool is_among_text = has_kind(ScannedKind::Words, ScannedKind::QuotedNumbers) &&
                               !has_kind(ScannedKind::Bool, ScannedKind::EmptyList);
    for (ScannedCell& cell : cells) {
      if (StagedField& field = *cell.field;
          cell.kind == ScannedKind::Null && field.parent == &object) {
        field.sense = field.sense ? field.sense : sense_of_field(field.scanned.name);
        cell.is_text = is_null_text(*field.sense, is_among_text);
      }
    }
  }

  const char* scan_objects(const char* at, StagedField& field) {
    cells_.emplace_back().field = &field;
    std::size_t position = 0;
    return scan_entries(at, [&](const char* entry) -> const char* {
      StagedField* const member = member_of(field, std::to_string(position++));
      return member == nullptr || *entry != '{' ? nullptr : scan_object(entry, *member);
    });
  }

  /// A string, or a flat list of them.
  static const char* scan_text(const char* at, ScannedCell& cell) {
    const auto scan_string = [](const char* string) {
      return *string == '"' && json_token_at(string).empty() ? end_of_valid_string(string)
                                                             : nullptr;
    };
    const char* const end = *at == '"' ? scan_string(at) : scan_entries(at, scan_string);
    cell.kind = ScannedKind::Words;
    // Once a field has words, nothing else about its text matters.
    if (end == nullptr || cell.field->scanned.use.has_text) {
      return end;
    }
    JsonNode node{.kind = JsonKind::String, .string = {at + 1, end - 1}};
    if (*at != '"' || node.string.find('\\') != std::string::npos) {
      const std::string copy(at, end);
      const JsonText text(copy);
      node = JsonParser(text).next_value();
    }
    node.key = cell.field->key;
    const JsonTextKind kind = kind_of_text(node);
    cell.kind = kind == JsonTextKind::Words   ? ScannedKind::Words
                : kind == JsonTextKind::Label ? ScannedKind::Label
                                              : ScannedKind::QuotedNumbers;
    return is_non_finite_word(node.string) ? nullptr : end;
  }

  const char* scan_numbers(const char* at, ScannedCell& cell) {
    const char* first = at;
    for (; *first == '[' && cell.rank < kDeepestPlainList; ++cell.rank) {
      first = skip_line_space(first + 1);
    }
    if (*first == 't' || *first == 'f') {
      cell.kind = ScannedKind::Bool;
      return scan_array<read_json_bool>(at, cell, 0);
    }
    std::int64_t* const start = out_;
    cell.kind = ScannedKind::Integer;
    if (const char* const end = scan_array<read_json_integer<std::int64_t>>(at, cell, 0)) {
      return end;
    }
    out_ = start;
    cell.kind = ScannedKind::Float;
    cell.shape = {};
    // A list of nulls alone may be text.
    return *first == 'n' ? nullptr : scan_array<read_json_float64>(at, cell, 0);
  }

  template <JsonValueReader kReadValue>
  const char* scan_array(const char* at, ScannedCell& cell, std::size_t depth) {
    const char* const text_end = text_.data() + text_.size();
    std::int64_t* out = out_;
    const auto scan_number = [&](const char* number) {
      *out = 0;
      const char* const end = kReadValue(number, text_end, {}, reinterpret_cast<std::byte*>(out));
      out += end == nullptr ? 0 : 1;
      return end;
    };
    if (depth == cell.rank) {
      at = scan_number(at);
      out_ = out;
      return at;
    }
    std::int64_t length = 0;
    if (*at != '[') {
      return nullptr;
    }
    if (depth + 1 == cell.rank) {
      at = scan_entries(at, scan_number);
      length = out - std::exchange(out_, out);
    } else {
      at = scan_entries(at, [&](const char* row) {
        ++length;
        return scan_array<kReadValue>(row, cell, depth + 1);
      });
    }
    const std::uint32_t first_length =
        std::exchange(cell.shape[depth], static_cast<std::uint32_t>(length));
    return (first_length == 0 || first_length == length) && length <= INT32_MAX ? at : nullptr;
  }

  void keep_cells() {
    for (const ScannedCell& cell : cells_) {
      ScannedField& scanned = cell.field->scanned;
      JsonFieldUse& use = scanned.use;
      (cell.rank == 0 ? use.has_scalars : use.has_arrays) |= cell.kind <= ScannedKind::Float;
      use.has_text |=
          cell.is_text || cell.kind == ScannedKind::Words || cell.kind == ScannedKind::Group;
      use.looks_numeric |= cell.kind == ScannedKind::QuotedNumbers;
      if (cell.kind >= ScannedKind::Words) {
        scanned.has_strings |= cell.kind != ScannedKind::Group;
        continue;
      }
      StagedBlock& block = block_for(cell);
      block.items.push_back(static_cast<std::uint32_t>(lines_.item_count));
      block.starts.push_back(block.starts.back() + (cell.rank == 0 ? 1 : cell.shape[0]));
      block.values.push_back(cell.values);
    }
  }

  static StagedBlock& block_for(const ScannedCell& cell) {
    auto*& last = cell.field->last_block;
    if (last == nullptr || last->first.first != cell.kind ||
        last->first.second.size() != cell.rank ||
        (cell.rank > 1 && !std::equal(last->first.second.begin() + 1, last->first.second.end(),
                                      cell.shape.begin() + 1))) {
      Shape shape(cell.shape.begin(), cell.shape.begin() + cell.rank);
      std::fill_n(shape.begin(), shape.empty() ? 0 : 1, 0);
      last = &*cell.field->blocks.try_emplace({cell.kind, std::move(shape)}).first;
    }
    return last->second;
  }

  std::string_view text_;
  const std::set<std::string>& unsettled_fields_;
  /// Those of all lines, each in 64 bits.
  Scratch values_;
  std::int64_t* out_;
  std::vector<ScannedCell> cells_;
  std::deque<StagedField> fields_;
  std::unordered_map<std::string, StagedField*> fields_by_name_;
  StagedField* last_field_ = nullptr;
  ScannedLines lines_;
};

}  // namespace

ScannedLines scan_json_lines(std::string_view text, const std::set<std::string>& unsettled_fields,
                             const std::shared_ptr<const Provenance>& provenance) {
  return LineScanner(text, unsettled_fields).scan(provenance);
}

}  // namespace tenspect
