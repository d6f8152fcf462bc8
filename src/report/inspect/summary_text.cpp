#include "report/inspect/summary_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "report/inspect/lines.hpp"
#include "report/inspect/phrases.hpp"
#include "report/inspect/tensor_rows.hpp"
#include "report/picture/histogram_text.hpp"
#include "report/table.hpp"

namespace tenspect {
namespace {

constexpr std::size_t kShareBarColumns = 20;
constexpr std::size_t kStoragesExplained = 4;
constexpr std::size_t kSharersNamed = 4;

/// A space stands in for the plural's "s", so that the numbers of a column line up.
std::string aligned_count_text(std::int64_t count, std::string_view noun) {
  return count_text(count, noun) + (count == 1 ? " " : "");
}

std::vector<std::string> dtype_total_cells(const Totals& totals, std::string label,
                                           bool shows_bits) {
  std::vector<std::string> cells{
      std::move(label), aligned_count_text(totals.tensor_count, "tensor"),
      aligned_count_text(totals.element_count, "parameter"), bytes_text(totals.size_bytes)};
  const bool has_bits = shows_bits && totals.element_count > 0;
  cells.push_back(has_bits ? fmt::format("{:.2f} bits per weight", totals.bits_per_element()) : "");
  return cells;
}

std::string storage_sentence(const StorageUse& storage, std::size_t most_names) {
  const std::string names = name_list_text(storage.names, most_names);
  const std::string size = bytes_text(storage.size_bytes);
  const std::string unused = unused_bytes_text(storage.unused_bytes, storage.is_unused_exact);
  if (!storage.is_shared()) {
    return fmt::format("{} is a view of {}, of which {} is unused.", names, size, unused);
  }
  return fmt::format(
      "{} share one storage of {}{}.", names, size,
      storage.unused_bytes > 0 ? fmt::format(", of which {} is unused", unused) : "");
}

/// Those that are shared or partly unused, the most wasteful first.
std::vector<const StorageUse*> notable_storages(TensorList tensors) {
  std::map<std::int64_t, const StorageUse*> by_id;
  for (const InspectedTensor* inspected : tensors) {
    const StorageUse* storage = inspected->storage;
    if (storage != nullptr && (storage->is_shared() || storage->unused_bytes > 0)) {
      by_id.emplace(storage->id, storage);
    }
  }
  std::vector<const StorageUse*> storages;
  storages.reserve(by_id.size());
  for (const auto& [id, storage] : by_id) {
    storages.push_back(storage);
  }
  std::stable_sort(storages.begin(), storages.end(), [](const auto* left, const auto* right) {
    return left->unused_bytes > right->unused_bytes;
  });
  return storages;
}

}  // namespace

void write_input_heading(const TextOutput& out, const InspectedInput& input, std::size_t shown) {
  std::vector<std::string> formats;
  std::int64_t size_bytes = 0;
  for (const InspectedFile& file : input.files) {
    size_bytes += file.info.size_bytes;
    if (std::find(formats.begin(), formats.end(), file.info.format) == formats.end()) {
      formats.push_back(file.info.format);
    }
  }
  std::vector<std::string> facts{joined(formats, " and ")};
  if (size_bytes > 0) {  // A folder of chunks is not measured.
    facts.push_back(bytes_text(size_bytes));
  }
  if (input.files.size() > 1) {
    facts.back() += " in " + count_text(std::ssize(input.files), "file");
  }
  if (shown != 1 || input.tensor_count != 1) {
    const std::string all = count_text(static_cast<std::int64_t>(input.tensor_count), "tensor");
    facts.push_back(shown == input.tensor_count
                        ? all
                        : count_text(static_cast<std::int64_t>(shown)) + " of " + all);
  }
  out.line(out.style.painted(Tone::Strong, printable(input.path)) + ": " + joined(facts, ", "));
}

void write_dtype_totals(const TextOutput& out, TensorList tensors) {
  const Totals all = totals_of(tensors);
  const std::vector<Totals> dtypes = totals_by_dtype(tensors);
  Table table(
      {{""}, {"", Align::Right}, {"", Align::Right}, {"", Align::Right}, {"", Align::Right}});
  for (const Totals& dtype : dtypes) {
    table.add_row(dtype_total_cells(dtype, printable(excerpt(dtype.label, 32)), all.is_quantised));
  }
  if (dtypes.size() != 1) {
    table.add_row(
        dtype_total_cells(all, out.style.painted(Tone::Strong, "total"), all.is_quantised));
  }
  table.write(out);
  if (all.repeated_element_count > 0) {
    out.line(count_text(all.element_count - all.repeated_element_count, "parameter") +
             " if tied tensors count once, as they do in the bytes.");
  }
  if (const std::string device = common_device(tensors); !device.empty()) {
    out.line(fmt::format("All were saved from {}.", device));
  }
}

void write_prefix_totals(const TextOutput& out, TensorList tensors, const InspectDisplay& display) {
  const std::vector<Totals> prefixes = totals_by_prefix(tensors, *display.depth, display.order);
  const auto all_bytes =
      static_cast<double>(std::max<std::int64_t>(1, totals_of(tensors).size_bytes));
  const bool is_terminal = out.style.is_terminal;
  const auto number_text = [&](std::int64_t number) {
    return is_terminal ? count_text(number) : std::to_string(number);
  };
  const auto table_with_bars = [&](std::size_t bar_columns) {
    Table table({{is_terminal ? "prefix" : "# prefix"},
                 {"tensors", Align::Right},
                 {"parameters", Align::Right},
                 {is_terminal ? "size" : "bytes", Align::Right},
                 {"share", Align::Right},
                 {""}});
    for (const Totals& prefix : prefixes) {
      const double share = std::min(1.0, static_cast<double>(prefix.size_bytes) / all_bytes);
      table.add_row({leading_name(excerpt(prefix.label, 128)), number_text(prefix.tensor_count),
                     number_text(prefix.element_count),
                     is_terminal ? bytes_text(prefix.size_bytes) : number_text(prefix.size_bytes),
                     percent_text(share), bar_text(share, bar_columns)});
    }
    return table;
  };
  const std::size_t taken = is_terminal ? table_with_bars(1).width() : 0;
  const std::size_t room = out.style.columns - std::min(taken, out.style.columns);
  table_with_bars(std::min(room, kShareBarColumns)).write(out);
}

void write_storage_summary(const TextOutput& out, TensorList tensors,
                           const InspectDisplay& display) {
  const std::vector<const StorageUse*> storages = notable_storages(tensors);
  if (storages.empty()) {
    return;
  }
  out.line();
  // Off a terminal the rows say it, so that each name is on one line only.
  if (out.style.is_terminal) {
    const std::size_t shown =
        display.everything ? storages.size() : std::min(kStoragesExplained, storages.size());
    for (const StorageUse* storage : std::span(storages).first(shown)) {
      write_wrapped(
          out,
          storage_sentence(*storage, display.everything ? storage->names.size() : kSharersNamed),
          2);
    }
    if (shown < storages.size()) {
      out.line(fmt::format("{} explains {} more.", out.style.word_setting({"all", ""}),
                           storages.size() - shown));
    }
  }
  std::int64_t unused_bytes = 0;
  bool is_exact = true;
  for (const StorageUse* storage : storages) {
    unused_bytes += storage->unused_bytes;
    is_exact = is_exact && storage->is_unused_exact;
  }
  if (unused_bytes > 0) {
    const auto saved_bytes = static_cast<double>(totals_of(tensors).storage_bytes);
    const std::string sentence =
        fmt::format("Unused storage: {} ({}), saved but read by no tensor.",
                    unused_bytes_text(unused_bytes, is_exact),
                    percent_text(static_cast<double>(unused_bytes) / saved_bytes));
    out.line(out.style.painted(Tone::Warning, sentence));
  }
}

}  // namespace tenspect
