#include "report/plan/copy_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "io/paths.hpp"
#include "layout/shape.hpp"
#include "report/plan/plan_report.hpp"
#include "report/table.hpp"

namespace tenspect {
namespace {

/// Short cures share a line.
constexpr std::size_t kWidestCureLine = 96;

}  // namespace

std::string copy_heading(const CopySite& site, const std::string& prefix, const Style& style) {
  const std::string subject = prefix + printable(site.example->title);
  const std::string calls = site.times > 1 ? " in " + count_text(site.times, "call") : "";
  if (site.example->is_refused) {
    return style.painted(Tone::Bad, fmt::format("{} is refused{}.", subject, calls));
  }
  return style.painted(Tone::Strong,
                       fmt::format("{} copies {}{}.", subject, bytes_text(site.bytes), calls));
}

void write_copy_site(const CopySite& site, const std::string& heading, InputLayout input,
                     const TextOutput& out) {
  const ExplainedCopy& copy = *site.example;
  out.line();
  if (!heading.empty()) {
    out.line(heading);
  }
  const auto say = [&](const std::string& text) {
    out.line((heading.empty() ? "" : "  ") + printable(text));
  };
  const bool sizes_vary = site.bytes / site.times != copy.size_bytes;
  if (input == InputLayout::Shown || sizes_vary) {
    say(fmt::format("Its {}input is {}, with strides {}.",
                    !sizes_vary       ? ""
                    : copy.is_refused ? "first "
                                      : "largest ",
                    list_text(copy.input.shape()), list_text(copy.input.strides())));
  }
  std::for_each(copy.sentences.begin(), copy.sentences.end(), say);
  std::string cures;
  for (const std::string& cure : copy.cures) {
    if (!cures.empty() && cures.size() + cure.size() > kWidestCureLine) {
      say(std::exchange(cures, ""));
    }
    cures += (cures.empty() ? "" : " ") + cure;
  }
  if (!cures.empty()) {
    say(cures);
  }
}

void write_copy_ranking(std::span<const CopySite> sites, bool shows_lone_lines,
                        const TextOutput& out) {
  Table table({{"copied", Align::Right}, {"times", Align::Right}, {"line"}, {"op"}});
  for (const CopySite& site : sites) {
    const ExplainedCopy& copy = *site.example;
    table.add_row(
        {copy.is_refused ? out.style.painted(Tone::Bad, "refused") : bytes_text(site.bytes),
         count_text(site.times),
         !copy.file.empty() ? fmt::format("{}:{}", printable(file_name_of(copy.file)), copy.line)
         : shows_lone_lines ? std::to_string(copy.line)
                            : "",
         printable(excerpt(copy.title, kWidestOpInTable))});
  }
  out.line();
  table.write(out);
}

void write_code_place(const std::string& file, std::int64_t line, JsonWriter& json) {
  json.key("file");
  file.empty() ? json.null() : json.string(file == kStandardInputName ? "-" : file);
  json.key("line");
  line == 0 ? json.null() : json.integer(line);
}

void write_copy_keys(const Plan::Copy& copy, JsonWriter& json) {
  write_code_place(copy.file, copy.line, json);
  json.key("op").string(copy.op).key("bytes").integer(copy.size_bytes);
  json.key("refused").boolean(copy.is_refused).key("reason").string(copy.reason);
  copy.cure.empty() ? json.key("cure").null() : json.key("cure").string(copy.cure);
}

}  // namespace tenspect
