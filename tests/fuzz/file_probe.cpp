#include "fuzz/file_probe.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "commands/inspect/examination.hpp"
#include "fuzz/targets.hpp"
#include "report/inspect/inspect_report.hpp"

namespace tenspect::test {
namespace {

/// A broadcast view may declare far more, which is allowed but slow under sanitizers.
constexpr double kMostProbedElements = 1 << 18;

bool is_quick_to_read(const Inspection& inspection) {
  double elements = 0;
  for (const InspectedTensor& inspected : inspection.tensors) {
    elements += static_cast<double>(inspected.view_element_count());
  }
  return elements <= kMostProbedElements;
}

void require_plain_text(std::string_view text) {
  const auto is_control = [](unsigned char byte) { return byte < ' ' && byte != '\n'; };
  if (std::any_of(text.begin(), text.end(), is_control)) {
    throw std::logic_error("a control character reached the text: " + std::string(text));
  }
}

void require_valid_json(const Inspection& inspection, const InspectDisplay& display) {
  std::string document;
  JsonWriter json([&](std::string_view piece) { document += piece; });
  json.begin_object();
  write_inspection_keys(json, inspection, display);
  json.end_object();
  if (!nlohmann::json::accept(document)) {
    throw std::logic_error("the JSON is not valid: " + document);
  }
}

}  // namespace

std::vector<std::string> fixture_names() {
  const std::filesystem::path data = project_path("data");
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(data)) {
    const std::filesystem::path extension = entry.path().extension();
    if (entry.is_regular_file() && extension != ".py" && extension != ".md") {
      names.push_back(entry.path().lexically_relative(data));
    }
  }
  std::sort(names.begin(), names.end());
  return names;
}

bool is_table_of_answers(const std::string& fixture_name) {
  return fixture_name == "diff/isclose.txt" || fixture_name == "stack/recorded.jsonl" ||
         fixture_name == "dtypes/casts.npz" || fixture_name == "python/grammar.tree" ||
         fixture_name.find("/kinds") != std::string::npos ||
         std::filesystem::file_size(data_path(fixture_name)) > std::uintmax_t{32} * 1024;
}

bool is_quantised_model(const std::string& fixture_name) {
  return fixture_name.starts_with("quantised/") && !is_table_of_answers(fixture_name);
}

bool is_part_of_dataset(const std::string& fixture_name) {
  return fixture_name.find(".zarr/") != std::string::npos ||
         fixture_name.starts_with("distributed/");
}

FileProbe::FileProbe(const std::string& fixture_name) {
  const std::filesystem::path fixture = data_path(fixture_name);
  std::filesystem::copy(fixture.parent_path(), folder_.root());
  path_ = folder_.path(fixture.filename().string());
  is_quantised_ = is_quantised_model(fixture_name);
  operand_ = is_quantised_ || is_part_of_dataset(fixture_name) ? folder_.root() : path_;
}

void FileProbe::inspect(std::string_view bytes) {
  // Rewriting a file in place makes ext4 flush it.
  std::filesystem::remove(path_);
  std::ofstream(path_, std::ios::binary) << bytes;

  Inspection inspection =
      list_tensors({.operands = {operand_}, .open_options = {.dequantize = is_quantised_}});
  if (!inspection.errors.empty()) {
    throw Error(inspection.errors.front());
  }
  const bool reads_values = is_quick_to_read(inspection);
  const InspectDisplay display{.statistics = reads_values, .metadata = true};
  if (reads_values) {
    examine(inspection, {.statistics = true});
    write_inspection_text({Style{}, require_plain_text}, inspection, display);
  }
  require_valid_json(inspection, display);
}

void FileProbe::inspect_damaged(std::string bytes, std::size_t position) {
  verdict_of([&] { inspect(std::string_view(bytes).substr(0, position)); });
  const char original = bytes[position];
  for (const int flipped_bits : {0x01, 0x80, 0xff}) {
    bytes[position] = static_cast<char>(original ^ flipped_bits);
    verdict_of([&] { inspect(bytes); });
  }
}

}  // namespace tenspect::test
