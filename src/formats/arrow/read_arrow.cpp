#include <algorithm>
#include <iterator>
#include <limits>
#include <utility>

#include "base/byte_order.hpp"
#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "formats/arrow/arrow_column.hpp"
#include "formats/arrow/table_listing.hpp"
#include "formats/readers.hpp"
#include "formats/text/field_sense.hpp"
#include "runtime/parallel.hpp"
#include "tensor/cast_rules.hpp"

namespace tenspect {
namespace {

/// Columns' parts that are decoded side by side: several for each of many threads.
constexpr std::size_t kArrowPartsAtOnce = 256;
/// A quarter of the 64 MiB in which a command is to run.
constexpr std::int64_t kArrowTextKeptBytes = 16 * kMiB;

bool is_number_column(const ArrowColumn& column) {
  return column.unread_reason.empty() && column.leaf->kind == ArrowKind::Number;
}

bool is_text_column(const ArrowColumn& column) {
  return column.unread_reason.empty() && column.leaf->kind != ArrowKind::Number;
}

/// Gathers the batches of one file into a table.
class ArrowTableReader {
 public:
  ArrowTableReader(const Input& input, FileIndex& index)
      : index_(index),
        form_(input.options.item_form),
        budget_(std::make_shared<DecodingBudget>(input.source->size_bytes())),
        batches_(input.source, index, *budget_),
        columns_(columns_of(batches_.schema())),
        wholes_(columns_.size()),
        provenance_(std::make_shared<const Provenance>(Provenance{input.path})) {}

  void read() && {
    while (read_some_batches()) {
    }
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      add_column(columns_[i], wholes_[i]);
    }
    index_.set_item_count(item_count_);
    if (form_ == ItemForm::Tabled) {
      index_.add_table(table_);
    } else {
      list_table(table_, item_count_, index_);
      add_metadata();
    }
    for (const ColumnPart& whole : wholes_) {
      add_outside_blocks(whole);
    }
  }

 private:
  bool read_some_batches() {
    std::vector<std::pair<ArrowBatch, BatchContext>> wave;
    std::optional<ArrowBatch> batch;
    while (wave.size() * (columns_.size() + 1) < kArrowPartsAtOnce && (batch = batches_.next())) {
      const BatchContext context{item_count_, provenance_, budget_.get()};
      require_within(kItemLimit,
                     checked_add(static_cast<std::int64_t>(item_count_), batch->row_count));
      // A row of empty lists takes no room in the file, but does take a place and an order here.
      budget_->spend(batch->row_count * 16);
      item_count_ += batch->row_count;
      for (const ArrowColumn& column : columns_) {
        if (form_ == ItemForm::Named && is_text_column(column) && text_room_bytes_ >= 0 &&
            !in_context({}, column.name, [&] {
              return read_text_column(*batch, column, context, text_room_bytes_, text_);
            })) {
          text_ = {};
        }
      }
      wave.emplace_back(std::move(*batch), context);
    }
    std::size_t next = 0;
    map_then_fold(
        std::ssize(wave) * std::ssize(columns_),
        [&](std::int64_t i) {
          const auto& each = wave[i / columns_.size()];
          const ArrowColumn& column = columns_[i % columns_.size()];
          return in_context({}, column.name, [&] {
            return is_number_column(column) ? read_number_column(each.first, column, each.second)
                                            : ColumnPart{};
          });
        },
        [&](ColumnPart part) { append(std::move(part), next++ % columns_.size()); });
    return batch.has_value();
  }

  void append(ColumnPart part, std::size_t column) {
    part_count_ += std::ssize(part.blocks) + std::ssize(part.entries) + std::ssize(part.nulls);
    require_within(kTensorCountLimit, part_count_);
    // The ids, types and mask of a tokeniser have the same lengths.
    for (ItemBlock& block : part.blocks) {
      block.share_starts(last_starts_);
    }
    ColumnPart& whole = wholes_[column];
    std::ranges::move(part.blocks, std::back_inserter(whole.blocks));
    std::ranges::move(part.entries, std::back_inserter(whole.entries));
    std::ranges::move(part.nulls, std::back_inserter(whole.nulls));
    whole.is_widened |= part.is_widened;
    whole.would_be_rounded |= part.would_be_rounded;
  }

  /// A null in one batch makes float64 of them all, as it does in pyarrow and pandas.
  static void widen(ColumnPart& whole) {
    const auto widened = [&](const Tensor& values) {
      whole.would_be_rounded |= !survives_cast(values, DType::Float64);
      return values.cast(DType::Float64);
    };
    for (ItemBlock& block : whole.blocks) {
      block = block.with_values(widened(block.values()));
    }
    for (auto& [name, tensor] : whole.entries) {
      tensor = widened(tensor);
    }
  }

  /// Takes the blocks of `whole`, and leaves the rest.
  void add_column(const ArrowColumn& column, ColumnPart& whole) {
    if (whole.is_widened) {
      widen(whole);
    }
    if (!column.unread_reason.empty() || whole.would_be_rounded) {
      whole = {};
      // Named as its first item's, so that a glob for the field picks it.
      index_.skip(join_name("0", column.name),
                  column.unread_reason.empty()
                      ? "its nulls need float64, which would round its integers (fill the nulls)"
                      : column.unread_reason,
                  SkippedContent::Numbers);
      return;
    }
    if (whole.is_widened) {
      index_.add_note(fmt::format("{}: a null is NaN, so its {} values are read as float64",
                                  excerpt(column.name), name_of(column.leaf->dtype)));
    }
    if (!whole.blocks.empty()) {
      table_->fields.push_back({column.name, std::exchange(whole.blocks, {})});
    } else if (is_text_column(column)) {
      table_->text_fields.push_back(column.name);
    }
    // As in JSON, a field of nothing but nulls may be all NaN. An empty list has none.
    if (column.leaf->kind == ArrowKind::Null && column.path.size() == 1 && item_count_ > 0 &&
        sense_of_field(column.name) != FieldSense::Text) {
      add_nan(join_name("0", column.name));
    }
  }

  void add_nan(const std::string& name) {
    static constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
    index_.add_numbers(
        name, {.dtype = DType::Float64,
               .bytes = whole(memory_source(std::as_bytes(std::span(&kNan, 1)), nullptr))});
    index_.add_note("a null among numbers is checked and compared as NaN");
  }

  void add_outside_blocks(const ColumnPart& whole) {
    for (const auto& [name, tensor] : whole.entries) {
      if (index_.has(name)) {
        throw Error("two tensors have this name", {}, name);
      }
      index_.tensors().register_tensor(name, listed_item(tensor));
      index_.add_note("each entry of a ragged list is a tensor");
    }
    for (const std::string& name : whole.nulls) {
      index_.add_metadata(name, {});
      add_nan(name);
    }
  }

  void add_metadata() {
    for (const MetadataEntry& entry : batches_.schema().metadata) {
      index_.add_metadata(entry.key, entry.value);
    }
    for (MetadataEntry& entry : text_) {
      index_.add_metadata(std::move(entry.key), std::move(entry.value));
    }
    if (text_room_bytes_ < 0) {
      index_.skip(
          {}, fmt::format("its text is not kept, being over {}", bytes_text(kArrowTextKeptBytes)),
          SkippedContent::Other);
    }
  }

  FileIndex& index_;
  ItemForm form_;
  /// Values that are decoded later keep it alive.
  std::shared_ptr<DecodingBudget> budget_;
  ArrowBatchReader batches_;
  std::vector<ArrowColumn> columns_;
  /// For each column, the parts of all batches.
  std::vector<ColumnPart> wholes_;
  std::shared_ptr<const Provenance> provenance_;
  std::shared_ptr<ItemTable> table_ = std::make_shared<ItemTable>();
  std::size_t item_count_ = 0;
  std::int64_t part_count_ = 0;
  Positions last_starts_;
  Metadata text_;
  std::int64_t text_room_bytes_ = kArrowTextKeptBytes;
};

}  // namespace

bool is_arrow(const Input& input) {
  const std::string& head = input.head;
  if (head.starts_with(kArrowFileMagic) || !head.starts_with(kArrowContinuation) ||
      head.size() < 12) {
    return head.starts_with(kArrowFileMagic);
  }
  // The padded size of the schema's FlatBuffer, and the place of the root in it.
  const auto size_bytes = load<std::uint32_t>(&head[4]);
  const auto root = load<std::uint32_t>(&head[8]);
  return size_bytes % 8 == 0 && size_bytes <= kHeaderLimit.maximum && root % 4 == 0 && root > 0 &&
         root < size_bytes;
}

void read_arrow(const Input& input, FileIndex& index) {
  if (input.head.starts_with("FEA1")) {
    fail(ErrorKind::Unsupported, "Feather version 1 is not read (save it as version 2)");
  }
  ArrowTableReader(input, index).read();
}

}  // namespace tenspect
