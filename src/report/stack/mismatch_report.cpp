#include "report/stack/mismatch_report.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "report/table.hpp"

namespace tenspect {
namespace {

constexpr std::size_t kMostMismatchTables = 6;
constexpr std::size_t kMostOddGroupRows = 10;
constexpr std::size_t kMostItemsInGroupRow = 5;
/// What the rest of a usual row takes.
constexpr std::size_t kColumnsBesideGroupItems = 46;

std::int64_t items_in_groups(std::span<const ItemGroup> groups) {
  std::size_t count = 0;
  for (const ItemGroup& group : groups) {
    count += group.count;
  }
  return static_cast<std::int64_t>(count);
}

/// Its first items, as many as a terminal has room for; a file that comes again is not repeated.
std::string group_members_text(const Mismatch& mismatch, const ItemGroup& group,
                               const Style& style) {
  std::string text;
  std::size_t shown = 0;
  for (; shown < std::min(group.items.size(), kMostItemsInGroupRow); ++shown) {
    const ItemOrigin item = mismatch.origin_of(group.items[shown]);
    const bool is_same_file = shown > 0 &&
                              item.file == mismatch.origin_of(group.items[shown - 1]).file &&
                              !item.name.empty();
    const std::string name = printable(is_same_file ? item.name : origin_text(item));
    if (shown > 0 && style.is_terminal &&
        kColumnsBesideGroupItems + display_width(text + name) > style.columns) {
      break;
    }
    text += (shown > 0 ? ", " : "") + name;
  }
  const auto more = static_cast<std::int64_t>(group.count - shown);
  return text + (more > 0 ? " and " + count_text(more) + " more" : "");
}

/// The largest odd groups first, as far as they are shown.
Table group_table(const Mismatch& mismatch, const Style& style) {
  std::vector<const ItemGroup*> groups;
  for (const ItemGroup& group : mismatch.odd_groups) {
    groups.push_back(&group);
  }
  std::stable_sort(groups.begin(), groups.end(), [](const ItemGroup* left, const ItemGroup* right) {
    return left->count > right->count;
  });
  Table table({{"items", Align::Right}, {mismatch.aspect}, {"difference"}, {"where"}});
  const auto add_row = [&](const ItemGroup& group, Tone tone, const std::string& difference) {
    table.add_row({count_text(static_cast<std::int64_t>(group.count)),
                   style.painted(tone, printable(group.form)), printable(difference),
                   group_members_text(mismatch, group, style)});
  };
  if (mismatch.majority.count > 0) {
    // These two set the sound items against the others, however few they are.
    const bool is_appointed = mismatch.aspect == "length" || mismatch.aspect == "value";
    add_row(mismatch.majority, Tone::Good, is_appointed ? "fits" : "most common");
  }
  std::int64_t unshown_items = 0;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    if (i < kMostOddGroupRows) {
      add_row(*groups[i], Tone::Bad, groups[i]->difference);
    } else {
      unshown_items += static_cast<std::int64_t>(groups[i]->count);
    }
  }
  if (unshown_items > 0) {
    const auto unshown_groups = static_cast<std::int64_t>(groups.size() - kMostOddGroupRows);
    table.add_row({count_text(unshown_items), "in " + count_text(unshown_groups, "more group") +
                                                  " (" + style.word_setting({"json", ""}) +
                                                  " lists them all)"});
  }
  return table;
}

void write_mismatch_table(const TextOutput& out, const Mismatch& mismatch) {
  const std::int64_t odd = items_in_groups(mismatch.odd_groups);
  const std::int64_t all = odd + static_cast<std::int64_t>(mismatch.majority.count);
  const std::string subject = mismatch.field.empty()
                                  ? mismatch.aspect
                                  : "the " + mismatch.aspect + " of " + printable(mismatch.field);
  out.line();
  out.line(out.style.painted(
      Tone::Strong, fmt::format("{} of {} {} odd in {}:", count_text(odd), count_text(all, "item"),
                                odd == 1 ? "is" : "are", subject)));
  group_table(mismatch, out.style).write(out);
  for (const Hint* remedy : {&mismatch.remedy, &mismatch.alternative}) {
    if (!remedy->pattern.empty()) {
      out.line(printable(remedy->text(out.style.word_setting)));
    }
  }
}

void write_item_group(JsonWriter& json, const ItemGroup& group) {
  json.begin_object().key("form").string(group.form);
  json.key("items").integer(static_cast<std::int64_t>(group.count)).end_object();
}

}  // namespace

std::vector<Error> mismatch_errors(std::span<const Mismatch> mismatches, const Hint& advice,
                                   std::size_t most) {
  std::vector<Error> errors;
  for (const Mismatch& mismatch : mismatches) {
    for (const ItemGroup& group : mismatch.odd_groups) {
      for (std::size_t i = 0; i < group.items.size() && errors.size() < most; ++i) {
        const ItemOrigin item = mismatch.origin_of(group.items[i]);
        errors.emplace_back(ErrorKind::BadInput, group.message, errors.empty() ? advice : Hint{},
                            item.file, item.name);
      }
    }
  }
  return errors;
}

void write_mismatch_tables(const TextOutput& out, std::span<const Mismatch> mismatches) {
  if (mismatches.size() == 1 && items_in_groups(mismatches.front().odd_groups) == 1) {
    return;
  }
  const std::size_t shown = std::min(mismatches.size(), kMostMismatchTables);
  for (const Mismatch& mismatch : mismatches.first(shown)) {
    write_mismatch_table(out, mismatch);
  }
  if (shown < mismatches.size()) {
    out.line();
    out.line(fmt::format("... and {} more ({} lists them all)",
                         count_text(static_cast<std::int64_t>(mismatches.size() - shown)),
                         out.style.word_setting({"json", ""})));
  }
}

void write_mismatches_json(JsonWriter& json, std::span<const Mismatch> mismatches) {
  json.key("mismatches").begin_array();
  for (const Mismatch& mismatch : mismatches) {
    json.begin_object().key("aspect").string(mismatch.aspect).key("field").string(mismatch.field);
    json.key("majority");
    if (mismatch.majority.count > 0) {
      write_item_group(json, mismatch.majority);
    } else {
      json.null();
    }
    json.key("odd").begin_array();
    for (const ItemGroup& group : mismatch.odd_groups) {
      write_item_group(json, group);
    }
    json.end_array().end_object();
  }
  json.end_array();
}

}  // namespace tenspect
