#include "cli/common_flags.hpp"

#include "base/fail.hpp"
#include "base/text.hpp"
#include "cli/console.hpp"
#include "io/opening_plan.hpp"
#include "layout/shape.hpp"

namespace tenspect {

std::vector<Flag> common_flags() {
  return {
      {"--raw", "DTYPE[:SHAPE]", "Read standard input, .bin and unknown files as headerless data"},
      {"--raw-offset", "BYTES", "Skip a prefix of headerless data"},
      {"--recursive", "", "Read every tensor file below a folder, as check and diff always do"},
      {"--dequantize", "", "Read each quantised weight and its scales as one float32 tensor"},
      {"--json", "", "Print one JSON document"},
      {"--color", "auto|always|never", "When to use colour"},
      {"--threads", "N", "How many threads to use (default: one for each core)"},
  };
}

OpenOptions open_options(const Arguments& arguments) {
  OpenOptions options;
  options.stand_in = arguments.stand_in();
  options.folder_scope = arguments.has("--recursive") ? FolderScope::Recursive : FolderScope::Top;
  options.dequantize = arguments.has("--dequantize");
  const std::optional<std::string> raw = arguments.text("--raw");
  const std::optional<std::int64_t> offset_bytes = arguments.integer_at_least("--raw-offset", 0);
  if (!raw) {
    if (offset_bytes) {
      fail("--raw-offset needs --raw DTYPE[:SHAPE]");
    }
    return options;
  }
  const std::size_t colon = raw->find(':');
  options.raw =
      RawFormat{parse_dtype(raw->substr(0, colon)), std::nullopt, offset_bytes.value_or(0),
                trimmed(*raw).starts_with('>') ? std::endian::big : std::endian::little};
  if (colon != std::string::npos) {
    options.raw->shape = parse_integers(raw->substr(colon + 1));
  }
  return options;
}

ColourChoice colour_choice(const Arguments& arguments) {
  const std::optional<std::string> word = arguments.text("--color");
  return word == "always"  ? ColourChoice::Always
         : word == "never" ? ColourChoice::Never
                           : ColourChoice::Auto;
}

std::size_t thread_count_of(const Arguments& arguments) {
  return static_cast<std::size_t>(arguments.integer_at_least("--threads", 1).value_or(0));
}

Selection selection_of(const Arguments& arguments) {
  return {arguments.all("--only"), arguments.all("--exclude")};
}

std::vector<TensorFile> open_operands(const Arguments& arguments, Console& console) {
  return open_operands(arguments, console, open_options(arguments));
}

std::vector<TensorFile> open_operands(const Arguments& arguments, Console& console,
                                      const OpenOptions& options) {
  const ReadPlan reads = plan_opening(arguments.operands());
  std::vector<TensorFile> files;
  for (const std::string& operand : arguments.operands()) {
    files.push_back(open_operand(parse_operand(operand), options));
    console.notes(files.back().notes);
  }
  apply_selection(selection_of(arguments), files);
  for (const TensorFile& file : files) {
    console.skipped(file.skipped);
  }
  return files;
}

}  // namespace tenspect
