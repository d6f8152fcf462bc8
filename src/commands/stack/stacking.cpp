#include "commands/stack/stacking.hpp"

#include <algorithm>
#include <memory>
#include <numeric>
#include <span>
#include <utility>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "checkpoint/overwrite_guard.hpp"
#include "commands/reruns.hpp"
#include "commands/stack/agreement.hpp"
#include "commands/stack/earlier_output.hpp"
#include "commands/stack/shuffle.hpp"
#include "commands/stack/text_fields.hpp"
#include "formats/format.hpp"
#include "io/output_set.hpp"
#include "runtime/parallel.hpp"
#include "runtime/progress.hpp"
#include "tensor/cast_rules.hpp"

namespace tenspect {
namespace {

/// Keeps a few small items, or a slip in the padded length, from becoming terabytes of padding.
constexpr Limit kPaddingLimit{"pad values for each real value", 10'000};
constexpr std::int64_t kPaddingAlwaysAllowed = std::int64_t{1} << 28;

/// Where a batch is said to live.
struct BatchPlacement {
  TensorLocation location = TensorLocation::Host;
  std::string device;
};

BatchPlacement placement_of(const ItemSet& items, std::optional<TensorLocation> asked) {
  const Tensor& first = items.fields.front().tensors.front();
  BatchPlacement shared{first.location(), first.provenance().device};
  for (const ItemField& field : items.fields) {
    for (const Tensor& tensor : field.tensors) {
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
    for (std::size_t row = 0; row < field.tensors.size(); ++row) {
      if (const std::string reason = field.tensors[row].unreadable_reason(); !reason.empty()) {
        const ItemOrigin origin = items.origin_of(field, row);
        throw Error(ErrorKind::Unsupported, reason, {"{} needs only the shapes", {{"dry_run", ""}}},
                    origin.file, origin.name);
      }
    }
  }
}

/// Moves the items into batches; each item goes into one.
class BatchBuilder {
 public:
  BatchBuilder(ItemSet items, const std::vector<FieldOptions>& options, const StackRequest& request,
               Stacking& stacking)
      : items_(std::move(items)),
        origins_(std::make_shared<const std::vector<ItemOrigin>>(std::move(items_.origins))),
        request_(request),
        stacking_(stacking),
        placement_(placement_of(items_, request.location)),
        batch_options_(request.fields) {
    batch_options_.location = placement_.location;
    for (std::size_t number = 0; number < options.size(); ++number) {
      const ItemField& field = items_.fields[number];
      const std::optional<DType> dtype = options[number].stack.dtype;
      std::shared_ptr<CastCounter> counter;
      if (std::ranges::any_of(field.tensors,
                              [&](const Tensor& tensor) { return tensor.dtype() != dtype; })) {
        counter = stacking.cast_counters[field.stacked_name()] = std::make_shared<CastCounter>();
      }
      empty_fields_.push_back({field.stacked_name(), {}, dtype, {}, std::move(counter)});
    }
  }

  /// `rows` are positions in the input.
  void add_batch(std::span<const std::int64_t> rows) {
    StackedBatch batch;
    batch.item_count = std::ssize(rows);
    if (request_.items.output) {
      batch.path = request_.items.output->path_of(stacking_.batches.size());
    }
    const auto provenance =
        std::make_shared<const Provenance>(Provenance{batch.path, placement_.device});
    const auto add = [&](std::string name, const Tensor& tensor) {
      batch.tensors.register_tensor(std::move(name),
                                    Tensor(tensor.dtype(), tensor.layout(), tensor.handle(),
                                           placement_.location, provenance));
    };
    const auto shared_rows =
        std::make_shared<const std::vector<std::int64_t>>(rows.begin(), rows.end());
    const TensorGroup stacked = BatchStacker::batch(take_fields(shared_rows), batch_options_);
    std::vector<bool> is_truncated(rows.size());
    for (const auto& [name, group] : stacked.members()) {
      add(name, group.tensor());
      const RealValues* const real = group.real_values();
      if (real == nullptr) {
        continue;
      }
      batch.paddings.push_back({name, group.tensor().element_count() - real->count});
      count_padding(batch.paddings.back().padding_elements, real->count);
      for (const std::size_t item : real->truncated_items) {
        is_truncated[item] = true;
      }
      stacking_.truncated_element_count += real->truncated_elements;
      if (has_room_for_extras(request_)) {
        add(name + kMaskSuffix, real->mask);
        add(name + kLengthsSuffix, real->lengths);
      }
    }
    stacking_.truncated_item_count += std::count(is_truncated.begin(), is_truncated.end(), true);
    if (adds_index(request_)) {
      add(kIndexName, Tensor::from_values(DType::Int64, {std::ssize(rows)}, *shared_rows));
    }
    stacking_.batches.push_back(std::move(batch));
  }

 private:
  [[nodiscard]] std::vector<BatchStacker::Field> take_fields(
      const std::shared_ptr<const std::vector<std::int64_t>>& rows) {
    std::vector<BatchStacker::Field> fields = empty_fields_;
    for (std::size_t number = 0; number < fields.size(); ++number) {
      ItemField& field = items_.fields[number];
      fields[number].items = take_rows(field.tensors, *rows);
      fields[number].origin_of = [origins = origins_, rows, name = field.name](std::size_t item) {
        return origin_of_field((*origins)[(*rows)[item]], name);
      };
    }
    return fields;
  }

  static std::vector<Tensor> take_rows(std::vector<Tensor>& tensors,
                                       std::span<const std::int64_t> rows) {
    if (rows.size() == tensors.size() && std::is_sorted(rows.begin(), rows.end())) {
      return std::move(tensors);
    }
    std::vector<Tensor> taken;
    taken.reserve(rows.size());
    for (const std::int64_t row : rows) {
      taken.push_back(std::move(tensors[row]));
    }
    return taken;
  }

  void count_padding(std::int64_t padding, std::int64_t real) {
    if (request_.value_use == ValueUse::Glance) {
      return;
    }
    padding_elements_ = checked_add(padding_elements_, padding);
    real_elements_ = checked_add(real_elements_, real);
    if (padding_elements_ > kPaddingAlwaysAllowed) {
      require_within(kPaddingLimit, padding_elements_ / std::max<std::int64_t>(real_elements_, 1));
    }
  }

  ItemSet items_;
  /// Taken from `items_`, since the batches outlive it.
  std::shared_ptr<const std::vector<ItemOrigin>> origins_;
  const StackRequest& request_;
  Stacking& stacking_;
  BatchPlacement placement_;
  BatchOptions batch_options_;
  /// Each field with its name, dtype and counter, and no item.
  std::vector<BatchStacker::Field> empty_fields_;
  std::int64_t padding_elements_ = 0;
  std::int64_t real_elements_ = 0;
};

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
  const OutputAmongInputs* const data =
      items.fields.empty() ? &items.outputs_among_inputs.front()
                           : first_unexplained_output(items, request.fields, request.items.open);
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
  const StackedBatch& batch = stacking.batches.front();
  const TensorFile file = open(batch.path, request.items.open);
  Carried carried;
  for (const auto& [name, tensor] : file.tensors) {
    // Item `i` of a numbered file holds the names `i` and `i.FIELD`.
    const std::size_t dot = file.item_count ? name.find('.') : std::string::npos;
    const bool is_unnamed =
        file.item_count ? dot == std::string::npos : file.naming == Naming::FromStem;
    const Tensor* const written =
        batch.tensors.get(is_unnamed ? std::string(kUnnamedFieldName) : name.substr(dot + 1));
    if (written != nullptr && stacking.truncated_item_count == 0) {
      carried.tensors.push_back({tensor, written->dtype()});
    }
  }
  require_no_loss(batch.path, {&file, 1}, {}, &carried);
  stacking.notes.push_back(batch.path + " is an item, and the output replaces it");
}

/// The input position of each row that is stacked.
std::vector<std::int64_t> stacking_order(std::int64_t item_count, const StackRequest& request) {
  std::vector<std::int64_t> order(item_count);
  std::iota(order.begin(), order.end(), std::int64_t{0});
  if (request.shuffle_seed) {
    shuffle_with_seed(order, *request.shuffle_seed);
  }
  if (request.batch_size && request.short_batch == ShortBatch::Dropped) {
    if (item_count < *request.batch_size) {
      fail(ErrorKind::BadUsage,
           "dropping the short batch leaves no batch: the size {} is more than the {} (lower it)",
           *request.batch_size, count_text(item_count, "item"));
    }
    order.resize(item_count - item_count % *request.batch_size);
  }
  return order;
}

}  // namespace

std::int64_t StackedBatch::size_bytes() const {
  std::int64_t bytes = 0;
  for (const NamedTensors::Entry& entry : tensors) {
    bytes = checked_add(bytes, entry.tensor.size_bytes());
  }
  return bytes;
}

std::int64_t Stacking::size_bytes() const {
  std::int64_t bytes = 0;
  for (const StackedBatch& batch : batches) {
    bytes = checked_add(bytes, batch.size_bytes());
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
  const std::vector<std::int64_t> order = stacking_order(std::ssize(items.origins), request);
  stacking.batching = request.batch_size ? Batching::Numbered : Batching::OneBatch;
  stacking.item_count = std::ssize(order);
  stacking.dropped_item_count = std::ssize(items.origins) - stacking.item_count;

  BatchBuilder builder(std::move(items), agreement.options, request, stacking);
  if (!request.fields.casts.empty() && stacking.cast_counters.empty()) {
    stacking.notes.emplace_back(kIdleCastNote);
  }
  const auto batch_size = static_cast<std::size_t>(request.batch_size.value_or(std::ssize(order)));
  for (std::span<const std::int64_t> rest = order; !rest.empty();) {
    const std::size_t count = std::min(batch_size, rest.size());
    builder.add_batch(rest.first(count));
    rest = rest.subspan(count);
  }
  if (request.items.output) {
    request.items.output->require_none_stale(stacking.batches.size());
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
  const bool are_small = std::ranges::all_of(stacking.batches, [](const StackedBatch& batch) {
    return batch.size_bytes() <= kSmallBatchBytes;
  });
  expect_work(stacking.size_bytes());
  OutputSet files(stacking.batches.size());
  const auto write = [&](std::int64_t number) {
    const StackedBatch& batch = stacking.batches[number];
    files.write(static_cast<std::size_t>(number), batch.path, [&](OutputFile& file) {
      in_context(batch.path, {}, [&] { writer_for(batch.path).write(file, batch.tensors, {}); });
    });
  };
  parallel_for(std::ssize(stacking.batches), write, are_small ? kAllWorkers : 1);
  files.commit();
}

}  // namespace tenspect
