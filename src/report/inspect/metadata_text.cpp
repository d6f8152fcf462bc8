#include "report/inspect/metadata_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/text.hpp"
#include "layout/scalar_text.hpp"
#include "report/inspect/lines.hpp"

namespace tenspect {
namespace {

constexpr std::size_t kWidestPaddedKey = 44;
constexpr std::size_t kLeastMetadataRoom = 24;
constexpr std::size_t kPipedMetadataRoom = 1000;
constexpr std::size_t kLongestWholeList = 12;

/// How much of a value to show.
struct MetadataRoom {
  std::size_t string_bytes;
  std::size_t list_items;
};

constexpr MetadataRoom kUnlimitedRoom{std::numeric_limits<std::size_t>::max(),
                                      std::numeric_limits<std::size_t>::max()};

std::string metadata_value_text(const MetadataValue& value, MetadataRoom room);

/// Files hand over a float32, such as an epsilon of 1e-05, widened to 9.999999747378752e-06.
std::string metadata_number_text(double number) {
  const bool is_float32 = std::abs(number) < 1e7 && static_cast<float>(number) == number;
  return scalar_text(is_float32 ? DType::Float32 : DType::Float64, number);
}

std::string metadata_list_text(const MetadataValue::List& list, MetadataRoom room) {
  const bool is_elided = list.size() > room.list_items;
  const std::size_t shown = is_elided ? room.list_items / 3 : list.size();
  const MetadataRoom item_room = room.list_items == kUnlimitedRoom.list_items
                                     ? room
                                     : MetadataRoom{kLeastMetadataRoom, room.list_items / 2};
  std::vector<std::string> items;
  for (const MetadataValue& item : std::span(list).first(shown)) {
    const std::string_view quote = std::holds_alternative<std::string>(item.value) ? "\"" : "";
    items.push_back(fmt::format("{0}{1}{0}", quote, metadata_value_text(item, item_room)));
  }
  if (is_elided) {
    items.emplace_back("...");
  }
  return fmt::format("[{}]{}", joined(items, ", "),
                     is_elided ? fmt::format(" ({})", count_text(std::ssize(list), "item")) : "");
}

std::string metadata_value_text(const MetadataValue& value, MetadataRoom room) {
  return std::visit(
      [&]<class Held>(const Held& held) -> std::string {
        if constexpr (std::is_same_v<Held, std::monostate>) {
          return "null";
        } else if constexpr (std::is_same_v<Held, bool>) {
          return held ? "true" : "false";
        } else if constexpr (std::is_same_v<Held, double>) {
          return metadata_number_text(held);
        } else if constexpr (std::is_same_v<Held, std::string>) {
          return printable(excerpt(held, room.string_bytes));
        } else if constexpr (std::is_same_v<Held, MetadataValue::List>) {
          return metadata_list_text(held, room);
        } else {
          return std::to_string(held);
        }
      },
      value.value);
}

void write_metadata_entries(const TextOutput& out, const Metadata& metadata,
                            const InspectDisplay& display) {
  std::size_t key_width = 0;
  for (const MetadataEntry& entry : metadata) {
    const std::size_t width = display_width(printable(entry.key));
    key_width = width <= kWidestPaddedKey ? std::max(key_width, width) : key_width;
  }
  const std::size_t taken = std::min(out.style.columns, key_width + 7);
  const MetadataRoom room{out.style.is_terminal
                              ? std::max(kLeastMetadataRoom, out.style.columns - taken)
                              : kPipedMetadataRoom,
                          kLongestWholeList};
  for (const MetadataEntry& entry : metadata) {
    const std::string key = printable(entry.key);
    const std::string padding(key_width - std::min(key_width, display_width(key)) + 2, ' ');
    const std::string value =
        metadata_value_text(entry.value, display.everything ? kUnlimitedRoom : room);
    write_wrapped(
        out,
        "  " + out.style.painted(Tone::Faint, key) + padding + (value.empty() ? "\"\"" : value),
        key_width + 4);
  }
}

}  // namespace

void write_metadata_text(const TextOutput& out, const Inspection& inspection,
                         const InspectDisplay& display) {
  bool has_any = false;
  for (const InspectedInput& input : inspection.inputs) {
    for (const InspectedFile& file : input.files) {
      if (!file.info.metadata.empty()) {
        has_any = true;
        out.line();
        out.line(out.style.painted(Tone::Strong, "metadata of " + printable(file.info.path)));
        write_metadata_entries(out, file.info.metadata, display);
      }
    }
  }
  if (!has_any) {
    out.line();
    out.line("no metadata");
  }
}

}  // namespace tenspect
