#include "commands/stack/stacking.hpp"

#include <algorithm>
#include <iterator>
#include <memory>
#include <utility>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "checkpoint/overwrite_guard.hpp"
#include "commands/renaming.hpp"
#include "commands/reruns.hpp"
#include "commands/stack/agreement.hpp"
#include "commands/stack/crossed_rows.hpp"
#include "commands/stack/earlier_output.hpp"
#include "commands/stack/item_order.hpp"
#include "commands/stack/odd_lengths.hpp"
#include "commands/stack/text_fields.hpp"
#include "formats/format.hpp"
#include "io/output_set.hpp"
#include "runtime/parallel.hpp"
#include "runtime/progress.hpp"
#include "tensor/cast_rules.hpp"
#include "tensor/stack_plan.hpp"
#include "tensor/storage/generated_integers.hpp"

namespace tenspect {
namespace {

/// Keeps a few small items, or a slip in the padded length, from becoming terabytes of padding.
constexpr Limit kPaddingLimit{"pad values for each real value", 10'000};
constexpr double kPaddingAlwaysAllowed = 0x1p28;
/// Each is a file, and is laid out before any is written.
constexpr Limit kBatchLimit{"batches", 10'000'000};

/// Where a batch is said to live.
struct BatchPlacement {
  TensorLocation location = TensorLocation::Host;
  std::string device;
};

BatchPlacement placement_of(const ItemSet& items, std::optional<TensorLocation> asked) {
  const Tensor& first = items.fields.front().samples.front();
  BatchPlacement shared{first.location(), first.provenance().device};
  for (const ItemField& field : items.fields) {
    for (const ItemBlock& block : field.column->blocks()) {
      const Tensor& tensor = block.values();
      if (tensor.location() != shared.location) {
        return {asked.value_or(TensorLocation::Host), {}};
      }
      if (tensor.provenance().device != shared.device) {
        shared.device.clear();
      }
    }
  }
  return !asked || *asked == shared.location ? shared : BatchPlacement{*asked, {}};
}

void require_readable_items(const ItemSet& items) {
  for (const ItemField& field : items.fields) {
    for (const ItemBlock& block : field.column->blocks()) {
      if (const std::string reason = block.values().unreadable_reason(); !reason.empty()) {
        const ItemOrigin origin = items.origins->of(block.first_item(), field.name);
        throw Error(ErrorKind::Unsupported, reason, {"{} needs only the shapes", {{"dry_run", ""}}},
                    origin.file, origin.name);
      }
    }
  }
}

/// Lays out any batch of items that agree.
class BatchMaker {
 public:
  BatchMaker(const ItemSet& items, Agreement agreement, const StackRequest& request, ItemList order)
      : origins_(items.origins),
        fields_(items.fields),
        options_(std::move(agreement.options)),
        entries_(std::move(agreement.entries)),
        names_(written_names(entries_, request)),
        output_(request.items.output),
        placement_(placement_of(items, request.location)),
        order_(std::move(order)),
        batch_size_(std::min<std::size_t>(request.batch_size.value_or(INT64_MAX), order_.count)) {
    for (const BatchEntry& entry : entries_) {
      const auto is_cast = [&](const Tensor& sample) { return sample.dtype() != entry.dtype; };
      const bool changes_dtype =
          entry.content == EntryContent::Values
              ? std::ranges::any_of(fields_[entry.field].samples, is_cast)
              : entry.dtype != (entry.content == EntryContent::Mask ? DType::Bool : DType::Int64);
      counters_.push_back(changes_dtype ? std::make_shared<CastCounter>() : nullptr);
    }
  }

  [[nodiscard]] std::size_t batch_count() const {
    return (order_.count + batch_size_ - 1) / batch_size_;
  }

  [[nodiscard]] CastCounters cast_counters() const {
    CastCounters counters;
    for (std::size_t i = 0; i < counters_.size(); ++i) {
      if (counters_[i]) {
        counters[names_[i]] = counters_[i];
      }
    }
    return counters;
  }

  [[nodiscard]] StackedBatch batch(std::size_t number) const {
    ItemList items = order_;
    items.first = number * batch_size_;
    items.count = std::min(batch_size_, order_.count - items.first);
    StackedBatch batch{output_ ? output_->path_of(number) : "",
                       static_cast<std::int64_t>(items.count)};
    const auto provenance =
        std::make_shared<const Provenance>(Provenance{batch.path, placement_.device});
    std::vector<bool> is_truncated;
    std::optional<Stacked> field;
    for (std::size_t i = 0; i < entries_.size(); ++i) {
      const BatchEntry& entry = entries_[i];
      std::optional<PaddingShare>& padding = batch.paddings.emplace_back();
      if (entry.content == EntryContent::Values) {
        field = stacked_field(entry.field, items, counters_[i]);
      }
      if (entry.content == EntryContent::Values && field->real_values) {
        const RealValues& real = *field->real_values;
        const std::int64_t count = field->tensor.element_count();
        padding = {static_cast<double>(count - real.count), static_cast<double>(count)};
        is_truncated.resize(items.count);
        for (const std::size_t item : real.truncated_items) {
          is_truncated[item] = true;
        }
        batch.truncated_element_count += real.truncated_elements;
      }
      const Tensor tensor = tensor_for(entry, *field, items).cast(entry.dtype, counters_[i]);
      batch.tensors.register_tensor(
          names_[i], Tensor(tensor.dtype(), tensor.layout(), tensor.handle(), placement_.location,
                            provenance));
    }
    batch.truncated_item_count = std::count(is_truncated.begin(), is_truncated.end(), true);
    return batch;
  }

 private:
  [[nodiscard]] Stacked stacked_field(std::size_t number, ItemList items,
                                      std::shared_ptr<CastCounter> counter) const {
    const ItemField& field = fields_[number];
    StackOptions options = options_[number].stack;
    options.cast_counter = std::move(counter);
    options.origin_of = [origins = origins_, items, name = field.name](std::size_t position) {
      return origins->of(items.item(position), name);
    };
    items.column = field.column;
    return in_context({}, field.stacked_name(),
                      [&] { return stack_items(std::move(items), placement_.location, options); });
  }

  static Tensor tensor_for(const BatchEntry& entry, const Stacked& field, const ItemList& items) {
    if (entry.content == EntryContent::ItemIndex) {
      return generated_integers({static_cast<std::int64_t>(items.count)},
                                [items](std::int64_t position) {
                                  return static_cast<std::int64_t>(items.item(position));
                                });
    }
    return entry.content == EntryContent::Values ? field.tensor
           : entry.content == EntryContent::Mask ? field.real_values->mask
                                                 : field.real_values->lengths;
  }

  std::shared_ptr<const ItemOrigins> origins_;
  std::vector<ItemField> fields_;
  std::vector<FieldOptions> options_;
  std::vector<BatchEntry> entries_;
  /// These two have one for each entry.
  std::vector<std::string> names_;
  std::vector<std::shared_ptr<CastCounter>> counters_;
  std::optional<OutputPattern> output_;
  BatchPlacement placement_;
  ItemList order_;
  std::size_t batch_size_;
};

void add_to_totals(const StackedBatch& batch, Stacking& stacking) {
  stacking.size_bytes = checked_add(stacking.size_bytes, batch.size_bytes());
  stacking.largest_batch_bytes = std::max(stacking.largest_batch_bytes, batch.size_bytes());
  stacking.truncated_item_count += batch.truncated_item_count;
  stacking.truncated_element_count += batch.truncated_element_count;
  for (const std::optional<PaddingShare>& padding : batch.paddings) {
    if (padding) {
      const PaddingShare sum = stacking.padding.value_or(PaddingShare{});
      stacking.padding = {sum.padding_elements + padding->padding_elements,
                          sum.elements + padding->elements};
    }
  }
}

void require_sane_padding(const PaddingShare& padding) {
  if (padding.padding_elements > kPaddingAlwaysAllowed) {
    const double real = std::max(padding.elements - padding.padding_elements, 1.0);
    require_within(kPaddingLimit,
                   static_cast<std::int64_t>(std::min(padding.padding_elements / real, 0x1p62)));
  }
}

/// The items, less the results of an earlier run. An output is an item only where the run extends
/// it, as in a concatenation of all.npy and more.npy into all.npy, or has no other input.
struct CollectedItems {
  ItemSet items;
  bool is_output_an_item = false;
};

CollectedItems collect_without_outputs(StackRequest& request) {
  const std::optional<OutputPattern>& output = request.items.output;
  if (!output || output->old_files().empty()) {
    return {collect_items(std::move(request.operands), request.items, NamedOutput::SetAside)};
  }
  for (const std::string& list : request.lists) {
    if (const OldOutput* const old = output->old_file_at(list)) {
      require_no_loss(old->path, {}, {&list, 1});
    }
  }
  ItemSet items = collect_items(request.operands, request.items, NamedOutput::SetAside);
  const OutputAmongInputs* const data = items.fields.empty()
                                            ? &items.outputs_among_inputs.front()
                                            : first_unexplained_output(items, request);
  if (data == nullptr) {
    if (!items.outputs_among_inputs.empty()) {
      items.notes.push_back(
          fmt::format("left out {} of an earlier run, from {}",
                      count_text(std::ssize(items.outputs_among_inputs), "output"),
                      items.outputs_among_inputs.front().file.path));
    }
    return {std::move(items)};
  }
  if (!data->is_named || request.batch_size ||
      (request.operands.size() > 1 && request.fields.joining == Joining::NewAxis)) {
    refuse_to_replace_input(data->file.path);
  }
  return {collect_items(std::move(request.operands), request.items, NamedOutput::Item), true};
}

/// For an output that is also an item.
void require_item_kept(const StackRequest& request, Stacking& stacking) {
  const StackedBatch batch = stacking.batch(0);
  const TensorFile file = open(batch.path, request.items.open);
  Carried carried;
  for (const auto& [name, tensor] : file.tensors) {
    // Item `i` of a numbered file holds the names `i` and `i.FIELD`.
    const std::size_t dot = file.item_count ? name.find('.') : std::string::npos;
    const bool is_unnamed =
        file.item_count ? dot == std::string::npos : file.naming == Naming::FromStem;
    const std::string field = is_unnamed ? std::string(kUnnamedFieldName) : name.substr(dot + 1);
    const Tensor* const written = batch.tensors.get(renamed(request.renames, {field}).front());
    if (written != nullptr && stacking.truncated_item_count == 0) {
      carried.tensors.push_back({tensor, written->dtype()});
    }
  }
  require_no_loss(batch.path, {&file, 1}, {}, &carried);
  stacking.notes.push_back(batch.path + " is an item, and the output replaces it");
}

}  // namespace

std::int64_t StackedBatch::size_bytes() const {
  std::int64_t bytes = 0;
  for (const NamedTensors::Entry& entry : tensors) {
    bytes = checked_add(bytes, entry.tensor.size_bytes());
  }
  return bytes;
}

Stacking plan_stacking(StackRequest request) {
  if (request.items.output) {
    // A mistyped extension should not wait for every header.
    static_cast<void>(writer_for(request.items.output->text()));
  }
  auto [items, is_output_an_item] = collect_without_outputs(request);
  for (ItemField& field : items.fields) {
    widen_empty_lists(field);
  }
  Agreement agreement = check_agreement(items, request);
  Stacking stacking;
  stacking.notes = std::move(items.notes);
  stacking.skipped = std::move(items.skipped);
  stacking.mismatches = std::move(agreement.mismatches);
  stacking.advice = std::move(agreement.advice);
  if (!stacking.mismatches.empty()) {
    return stacking;
  }
  if (request.value_use == ValueUse::All) {
    require_readable_items(items);
  }
  for (std::size_t field = 0; field < items.fields.size(); ++field) {
    if (agreement.options[field].is_spared_mask) {
      stacking.notes.push_back(excerpt(items.fields[field].name) +
                               " is a mask, so it is padded with 0");
    }
  }
  std::ranges::move(odd_length_notes(items), std::back_inserter(stacking.notes));
  const ItemList order = stacking_order(items, request);
  stacking.batching = request.batch_size ? Batching::Numbered : Batching::OneBatch;
  stacking.item_count = static_cast<std::int64_t>(order.count);
  stacking.dropped_item_count = static_cast<std::int64_t>(items.origins->size() - order.count);
  if (order.order && request.value_use == ValueUse::All) {
    uncross_rows(items);
  }

  const auto maker =
      std::make_shared<const BatchMaker>(items, std::move(agreement), request, order);
  stacking.cast_counters = maker->cast_counters();
  if (!request.fields.casts.empty() && stacking.cast_counters.empty()) {
    stacking.notes.emplace_back(kIdleCastNote);
  }
  stacking.batch_count = maker->batch_count();
  require_within(kBatchLimit, static_cast<std::int64_t>(stacking.batch_count));
  // The first is kept: it is asked for most, and may be the only one and hold every item.
  stacking.batch = [maker, first = maker->batch(0)](std::size_t number) {
    return number == 0 ? first : maker->batch(number);
  };
  constexpr std::int64_t kBatchesAtOnce = 256;
  map_then_fold(
      static_cast<std::int64_t>(stacking.batch_count), stacking.batch,
      [&](const StackedBatch& batch) { add_to_totals(batch, stacking); }, kAllWorkers,
      kBatchesAtOnce);
  if (stacking.padding && request.value_use == ValueUse::All) {
    require_sane_padding(*stacking.padding);
  }
  if (request.items.output) {
    request.items.output->require_none_stale(stacking.batch_count);
  }
  if (is_output_an_item) {
    require_item_kept(request, stacking);
  }
  return stacking;
}

void save_batches(const Stacking& stacking) {
  // Up to 8 of the 1 MiB blocks in which a tensor is written, a batch cannot keep many threads
  // busy. It then gets one, and other batches are written beside it.
  constexpr std::int64_t kSmallBatchBytes = 8 * kMiB;
  const bool are_small = stacking.largest_batch_bytes <= kSmallBatchBytes;
  expect_work(stacking.size_bytes);
  OutputSet files(stacking.batch_count);
  const auto write = [&](std::int64_t number) {
    const StackedBatch batch = stacking.batch(number);
    files.write(static_cast<std::size_t>(number), batch.path, [&](OutputFile& file) {
      in_context(batch.path, {}, [&] { writer_for(batch.path).write(file, batch.tensors, {}); });
    });
  };
  parallel_for(static_cast<std::int64_t>(stacking.batch_count), write, are_small ? kAllWorkers : 1);
  files.commit();
}

}  // namespace tenspect
