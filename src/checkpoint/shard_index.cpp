#include "checkpoint/shard_index.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <unordered_set>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "io/paths.hpp"

namespace tenspect {
namespace {

/// Collects the top-level `weight_map`, and stops if that holds anything but strings.
class WeightMapCollector final : public nlohmann::json_sax<nlohmann::json> {
 public:
  bool null() override { return !is_in_map_; }
  bool boolean(bool /*value*/) override { return !is_in_map_; }
  bool number_integer(number_integer_t /*value*/) override { return !is_in_map_; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return !is_in_map_; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override {
    return !is_in_map_;
  }
  bool binary(binary_t& /*value*/) override { return !is_in_map_; }

  bool string(string_t& value) override {
    if (is_in_map_) {
      require_within(kTensorCountLimit, std::ssize(entries) + 1);
      entries.push_back({key_, value});
    }
    return true;
  }
  bool key(string_t& value) override {
    key_ = value;
    return true;
  }
  bool start_object(std::size_t size) override {
    if (!start_array(size)) {
      return false;
    }
    is_in_map_ = depth_ == 2 && key_ == "weight_map";
    has_map = has_map || is_in_map_;
    return true;
  }
  bool end_object() override {
    is_in_map_ = false;
    return end_array();
  }
  bool start_array(std::size_t /*size*/) override {
    require_within(kNestingLimit, ++depth_);
    return !is_in_map_;
  }
  bool end_array() override {
    --depth_;
    return true;
  }
  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    error_position = position;
    return false;
  }

  [[nodiscard]] const std::string& last_key() const { return key_; }

  bool has_map = false;
  std::vector<ShardIndex::Entry> entries;
  std::optional<std::size_t> error_position;

 private:
  std::string key_;
  std::int64_t depth_ = 0;
  bool is_in_map_ = false;
};

bool may_be_shard_index(const Input& input) {
  if (has_shard_index_name(input.path)) {
    return true;
  }
  const bool is_read_raw = input.options.raw && input.extension != ".json";
  return !is_read_raw && input.source->size_bytes() <= kHeaderLimit.maximum &&
         trimmed(input.head).starts_with('{') &&
         input.head.find("\"weight_map\"") != std::string::npos;
}

std::optional<ShardIndex> parse_shard_index(const Input& input) {
  const std::int64_t size_bytes = input.source->size_bytes();
  require_within(kHeaderLimit, size_bytes);
  WeightMapCollector collector;
  const bool is_whole =
      nlohmann::json::sax_parse(input.source->read_string(0, size_bytes), &collector);
  // Under another name, a faulty map may well be a tensor that is called weight_map.
  const bool is_sound = is_whole && !collector.entries.empty();
  if (!collector.has_map || (!is_sound && !has_shard_index_name(input.path))) {
    return std::nullopt;
  }
  if (collector.error_position > static_cast<std::size_t>(size_bytes)) {
    fail("the shard index is cut off after {} (download it again)", count_text(size_bytes, "byte"));
  }
  if (collector.error_position) {
    fail("the shard index is not valid JSON at byte {}", *collector.error_position);
  }
  if (!is_whole) {
    fail("the weight_map entry '{}' is not a file name", excerpt(collector.last_key()));
  }
  if (collector.entries.empty()) {
    fail("the shard index has an empty weight_map");
  }
  return ShardIndex{input.path, std::move(collector.entries)};
}

}  // namespace

std::vector<std::string> ShardIndex::shard_paths() const {
  std::unordered_set<std::string_view> seen;
  std::vector<std::string> paths;
  for (const Entry& entry : entries) {
    if (seen.insert(entry.shard).second) {
      paths.push_back(
          in_context(path, entry.tensor, [&] { return sibling_path(path, entry.shard); }));
    }
  }
  std::sort(paths.begin(), paths.end(), natural_less);
  paths.erase(std::unique(paths.begin(), paths.end()), paths.end());
  return paths;
}

bool has_shard_index_name(std::string_view path) {
  const std::string name = lower_case(file_name_of(path));
  return name.ends_with(".json") && name.find(".index.") != std::string::npos;
}

std::optional<ShardIndex> read_shard_index(const Input& input) {
  if (!may_be_shard_index(input)) {
    return std::nullopt;
  }
  return in_context(input.path, {}, [&] { return parse_shard_index(with_text_in_utf8(input)); });
}

}  // namespace tenspect
