#include "report/stack/stack_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "commands/storage_use.hpp"
#include "layout/shape.hpp"
#include "report/loss_report.hpp"
#include "report/table.hpp"
#include "report/values_text.hpp"
#include "tensor/passes/json_values.hpp"

namespace tenspect {
namespace {

constexpr std::size_t kMostBatchesShown = 8;

std::string padding_text(const PaddingShare& padding) {
  const double share = padding.share();
  return share > 0 && share < 0.0005 ? "<0.1%" : fmt::format("{:.1f}%", 100 * share);
}

/// Calls `visit(entry, share)` for each tensor; `share` is empty for one that is not padded.
template <class Visit>
void for_each_stacked_tensor(const StackedBatch& batch, const Visit& visit) {
  auto padding = batch.paddings.begin();
  for (const NamedTensors::Entry& entry : batch.tensors) {
    visit(entry, *padding++);
  }
}

std::vector<std::size_t> batches_to_show(std::size_t count, StackValues values) {
  std::vector<std::size_t> numbers;
  const bool shows_all = values == StackValues::All || count <= kMostBatchesShown;
  for (std::size_t number = 0; number < count; ++number) {
    if (shows_all || number < 3 || number + 1 == count) {
      numbers.push_back(number);
    }
  }
  return numbers;
}

void write_batch_table(const TextOutput& out, const Stacking& stacking,
                       const std::vector<std::size_t>& numbers) {
  const bool is_numbered = stacking.batching == Batching::Numbered;
  const bool is_padded = stacking.padding.has_value();
  std::vector<Column> columns{{"name"}, {"dtype"}, {"shape"}, {"size", Align::Right}};
  if (is_numbered) {
    columns.insert(columns.begin(), {"batch"});
  }
  if (is_padded) {
    columns.push_back({"padding", Align::Right});
  }
  Table table(std::move(columns));
  std::size_t next = 0;
  for (const std::size_t number : numbers) {
    if (number != next) {
      table.add_row({"..."});
    }
    next = number + 1;
    for_each_stacked_tensor(stacking.batch(number), [&](const auto& entry, const auto& share) {
      std::vector<std::string> cells{printable(entry.id), std::string(entry.tensor.dtype_name()),
                                     list_text(entry.tensor.shape()),
                                     bytes_text(entry.tensor.size_bytes())};
      if (is_numbered) {
        cells.insert(cells.begin(), std::to_string(number));
      }
      if (is_padded) {
        cells.push_back(share ? padding_text(*share) : "");
      }
      table.add_row(std::move(cells));
    });
  }
  table.write(out);
}

/// "10 items in 3 batches, 1.5 MiB, 12.5% padding, written to b0.npz ... b2.npz".
std::string stack_totals_text(const Stacking& stacking, StackRun run) {
  const StackedBatch first = stacking.batch(0);
  std::string items = count_text(stacking.item_count, "item");
  if (stacking.batching == Batching::Numbered) {
    items += fmt::format(" in {} {}", count_text(static_cast<std::int64_t>(stacking.batch_count)),
                         stacking.batch_count == 1 ? "batch" : "batches");
  }
  if (stacking.dropped_item_count > 0) {
    items += fmt::format(" ({} more dropped)", count_text(stacking.dropped_item_count));
  }
  std::vector<std::string> parts{items, bytes_text(stacking.size_bytes)};
  if (stacking.padding) {
    parts.push_back(padding_text(*stacking.padding) + " padding");
  }
  if (const Tensor& tensor = first.tensors.begin()->tensor;
      tensor.location() == TensorLocation::Device) {
    const std::string& device = tensor.provenance().device;
    parts.push_back("location device" + (device.empty() ? "" : " (" + printable(device) + ")"));
  }
  if (!first.path.empty()) {
    const std::string last =
        stacking.batch_count > 1
            ? " ... " + printable(stacking.batch(stacking.batch_count - 1).path)
            : "";
    parts.push_back((run == StackRun::Written ? "written to " : "would be written to ") +
                    printable(first.path) + last);
  }
  return joined(parts, ", ") + skipped_numbers_text(stacking.skipped);
}

void write_batch_values(const TextOutput& out, const StackedBatch& batch, const std::string& label,
                        StackValues values) {
  for (const NamedTensors::Entry& entry : batch.tensors) {
    out.line();
    out.line(out.style.painted(Tone::Strong, printable(entry.id) + label));
    if (const std::string reason = entry.tensor.unreadable_reason(); !reason.empty()) {
      out.line(out.style.painted(Tone::Faint, printable(reason)));
      continue;
    }
    in_context({}, entry.id, [&] {
      write_values_text(out, entry.tensor,
                        values == StackValues::All ? Elision::None : Elision::AsNumPy);
    });
  }
}

}  // namespace

void write_stack_text(const TextOutput& out, const Stacking& stacking, StackRun run,
                      StackValues values) {
  const std::vector<std::size_t> numbers = batches_to_show(stacking.batch_count, values);
  write_batch_table(out, stacking, numbers);
  out.line(stack_totals_text(stacking, run));
  if (stacking.truncated_item_count > 0) {
    out.line(out.style.painted(
        Tone::Warning,
        fmt::format("truncated {}, which cut {}", count_text(stacking.truncated_item_count, "item"),
                    count_text(stacking.truncated_element_count, "element"))));
  }
  if (run == StackRun::Written) {
    write_cast_losses_text(out, stacking.cast_counters);
  }
  if (values == StackValues::Omitted) {
    return;
  }
  for (const std::size_t number : numbers) {
    const std::string label =
        stacking.batching == Batching::Numbered ? fmt::format(" (batch {})", number) : "";
    write_batch_values(out, stacking.batch(number), label, values);
  }
}

void write_stack_json(JsonWriter& json, const Stacking& stacking, StackRun run, JsonValues values) {
  json.begin_object().key("ok").boolean(true).key("items").integer(stacking.item_count);
  json.key("dropped_items").integer(stacking.dropped_item_count);
  json.key("batches").integer(static_cast<std::int64_t>(stacking.batch_count));
  json.key("bytes").integer(stacking.size_bytes);
  json.key("padding_share").number(stacking.padding.value_or(PaddingShare{}).share());
  json.key("truncated_items").integer(stacking.truncated_item_count);
  json.key("truncated_elements").integer(stacking.truncated_element_count);
  if (run == StackRun::Written) {
    write_cast_losses_json(json, total_losses(stacking.cast_counters));
  }
  json.key("tensors").begin_array();
  std::int64_t storage_count = 0;
  for (std::int64_t number = 0; number < static_cast<std::int64_t>(stacking.batch_count);
       ++number) {
    const StackedBatch batch = stacking.batch(number);
    const StorageMap storages(batch.tensors, storage_count);
    storage_count += std::ssize(storages.all());
    for_each_stacked_tensor(batch, [&](const NamedTensors::Entry& entry, const auto& share) {
      json.begin_object();
      write_tensor_keys(json, entry.id, entry.tensor, storages.of(entry.tensor).get());
      json.key("batch").integer(number);
      if (share) {
        json.key("padding_share").number(share->share());
      }
      if (values == JsonValues::Included) {
        in_context({}, entry.id, [&] { write_nested_values(json.key("values"), entry.tensor); });
      }
      json.end_object();
    });
  }
  json.end_array().end_object();
}

}  // namespace tenspect
