#include "commands/stack/stacking.hpp"

#include <algorithm>
#include <numeric>
#include <span>
#include <utility>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "commands/stack/ballot.hpp"
#include "commands/stack/shuffle.hpp"
#include "commands/stack/text_fields.hpp"
#include "formats/format.hpp"
#include "io/paths.hpp"
#include "tensor/stack_plan.hpp"

namespace tenspect {
namespace {

/// Keeps a few small items, or a slip in --pad-to, from becoming terabytes of padding.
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
        throw Error(reason + " (--dry-run needs only the shapes)", origin.file, origin.name);
      }
    }
  }
}

void require_pad_value_fits(const ItemField& field, const StackOptions& options) {
  if (!options.padding || field.tensors.front().rank() == 0) {
    return;
  }
  try {
    static_cast<void>(pad_element(*options.dtype, options.padding->value));
  } catch (const Error& error) {
    const std::string name = field.name.empty() ? "" : excerpt(field.name) + "=";
    throw Error(fmt::format("{} (give another --pad {}VALUE, or --cast {}DTYPE)", error.message(),
                            name, name),
                {}, field.name);
  }
}

/// As `require_writable`, but a dry run on tensors without values asks only about the format.
void require_format_holds(const StackedBatch& batch) {
  NamedTensors stand_ins;
  for (const NamedTensors::Entry& entry : batch.tensors) {
    const Tensor& tensor = entry.tensor;
    stand_ins.register_tensor(entry.id, tensor.unreadable_reason().empty()
                                            ? tensor
                                            : Tensor::from_bytes(tensor.dtype(), {0}, {}));
  }
  require_writable(batch.path, stand_ins);
}

bool changes_a_dtype(const ItemSet& items, std::span<const FieldOptions> options) {
  for (std::size_t field = 0; field < options.size(); ++field) {
    for (const Tensor& tensor : items.fields[field].tensors) {
      if (tensor.dtype() != options[field].stack.dtype) {
        return true;
      }
    }
  }
  return false;
}

/// Moves the items into batches; each item goes into one.
class BatchBuilder {
 public:
  BatchBuilder(ItemSet items, std::vector<FieldOptions> options, const StackRequest& request)
      : items_(std::move(items)),
        origins_(std::make_shared<const std::vector<ItemOrigin>>(std::move(items_.origins))),
        options_(std::move(options)),
        request_(request),
        placement_(placement_of(items_, request.location)),
        has_room_for_extras_(!request.items.output ||
                             writer_for(request.items.output->text()).capacity !=
                                 Capacity::OneTensor) {
    for (std::size_t field = 0; field < items_.fields.size(); ++field) {
      require_pad_value_fits(items_.fields[field], options_[field].stack);
    }
  }

  /// `rows` are positions in the input.
  [[nodiscard]] StackedBatch build(std::size_t number, std::span<const std::int64_t> rows) {
    StackedBatch batch;
    batch.item_count = std::ssize(rows);
    if (request_.items.output) {
      batch.path = request_.items.output->path_of(number);
    }
    const auto shared_rows =
        std::make_shared<const std::vector<std::int64_t>>(rows.begin(), rows.end());
    provenance_ = std::make_shared<const Provenance>(Provenance{batch.path, placement_.device});
    for (std::size_t field = 0; field < items_.fields.size(); ++field) {
      in_context({}, items_.fields[field].name, [&] { add_field(batch, field, shared_rows); });
    }
    if (has_room_for_extras_ && (request_.batch_size || request_.shuffle_seed)) {
      add(batch, "index", Tensor::from_values(DType::Int64, {std::ssize(rows)}, *shared_rows));
    }
    if (request_.items.output) {
      require_format_holds(batch);
    }
    return batch;
  }

 private:
  using SharedRows = std::shared_ptr<const std::vector<std::int64_t>>;

  void add_field(StackedBatch& batch, std::size_t field, const SharedRows& rows) {
    const std::string name = items_.fields[field].stacked_name();
    StackOptions options = options_[field].stack;
    options.origin_of = [origins = origins_, rows,
                         field_name = items_.fields[field].name](std::size_t item) {
      return origin_of_field((*origins)[(*rows)[item]], field_name);
    };
    const Stacked stacked = BatchStacker::stack(take_rows(items_.fields[field].tensors, *rows),
                                                placement_.location, options);
    add(batch, name, stacked.tensor);
    if (!stacked.real_values) {
      return;
    }
    const std::int64_t padding = stacked.tensor.element_count() - stacked.real_values->count;
    batch.paddings.push_back({name, padding});
    count_padding(padding, stacked.real_values->count);
    if (has_room_for_extras_) {
      add(batch, name + ".mask", stacked.real_values->mask);
      add(batch, name + ".lengths", stacked.real_values->lengths);
    }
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

  void add(StackedBatch& batch, const std::string& name, const Tensor& tensor) const {
    if (batch.tensors.get(name) != nullptr) {
      throw Error(fmt::format("the items have a field of this name, and stack adds one too (add "
                              "--exclude {}, or rename the field)",
                              shell_word(escape_glob(name))),
                  {}, name);
    }
    batch.tensors.register_tensor(name, Tensor(tensor.dtype(), tensor.layout(), tensor.handle(),
                                               placement_.location, provenance_));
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
  std::vector<FieldOptions> options_;
  const StackRequest& request_;
  BatchPlacement placement_;
  bool has_room_for_extras_;
  std::shared_ptr<const Provenance> provenance_;
  std::int64_t padding_elements_ = 0;
  std::int64_t real_elements_ = 0;
};

/// The input position of each row that is stacked.
std::vector<std::int64_t> stacking_order(std::int64_t item_count, const StackRequest& request) {
  std::vector<std::int64_t> order(item_count);
  std::iota(order.begin(), order.end(), std::int64_t{0});
  if (request.shuffle_seed) {
    shuffle_with_seed(order, *request.shuffle_seed);
  }
  if (request.batch_size && request.short_batch == ShortBatch::Dropped) {
    if (item_count < *request.batch_size) {
      fail("--drop-last leaves no batch: --batch-size {} is more than the {} (lower it)",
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

Stacking plan_stacking(StackRequest request, FileCounter& counter) {
  if (request.items.output) {
    // A mistyped extension should not wait for every header.
    static_cast<void>(writer_for(request.items.output->text()));
  }
  ItemSet items = collect_items(std::move(request.operands), request.items, counter);
  for (ItemField& field : items.fields) {
    widen_empty_lists(field);
  }
  std::vector<FieldOptions> options = options_for_fields(items, request.fields);

  Stacking stacking;
  stacking.notes = std::move(items.notes);
  if (!request.fields.casts.empty() && !changes_a_dtype(items, options)) {
    stacking.notes.emplace_back(kIdleCastNote);
  }
  stacking.mismatches = find_mismatches(items, options);
  if (!stacking.mismatches.empty()) {
    return stacking;
  }
  if (request.value_use == ValueUse::All) {
    require_readable_items(items);
  }
  const std::vector<std::int64_t> order = stacking_order(std::ssize(items.origins), request);
  stacking.batching = request.batch_size ? Batching::Numbered : Batching::OneBatch;
  stacking.item_count = std::ssize(order);
  stacking.dropped_item_count = std::ssize(items.origins) - stacking.item_count;

  BatchBuilder builder(std::move(items), std::move(options), request);
  const auto batch_size = static_cast<std::size_t>(request.batch_size.value_or(std::ssize(order)));
  for (std::span<const std::int64_t> rest = order; !rest.empty();) {
    const std::size_t count = std::min(batch_size, rest.size());
    stacking.batches.push_back(builder.build(stacking.batches.size(), rest.first(count)));
    rest = rest.subspan(count);
  }
  if (request.batch_size && request.items.output) {
    const std::string next = request.items.output->path_of(stacking.batches.size());
    if (path_exists(next)) {
      stacking.notes.push_back(next + " is from before, and this run has no batch to replace it");
    }
  }
  return stacking;
}

}  // namespace tenspect
