#include "formats/safetensors/safetensors_header.hpp"

#include <nlohmann/json.hpp>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "formats/safetensors/safetensors_dtype.hpp"

namespace tenspect {
namespace {

/// Reads events rather than a tree, which would be larger and would merge repeated names.
class SafetensorsHeaderEvents final : public nlohmann::json::json_sax_t {
 public:
  SafetensorsHeader header;

  bool start_object(std::size_t /*size*/) override {
    if (depth_ == kEntry && !is_metadata()) {
      require_within(kTensorCountLimit, std::ssize(header.entries) + 1);
      header.entries.push_back({name_});
    } else if (depth_ >= kField) {
      reject_unless_ignored();
    }
    return descend();
  }

  bool start_array(std::size_t /*size*/) override {
    if (depth_ == kField && list() != nullptr && !*list()) {
      list()->emplace();
    } else {
      reject_unless_ignored();
    }
    return descend();
  }

  bool end_object() override { return --depth_ >= 0; }
  bool end_array() override { return --depth_ >= 0; }

  bool key(std::string& text) override {
    if (depth_ <= kField) {
      (depth_ == kEntry ? name_ : field_) = text;
    }
    return true;
  }

  bool string(std::string& text) override {
    if (depth_ == kField && is_metadata()) {
      header.metadata.push_back({field_, {text}});
    } else if (depth_ == kField && field_ == "dtype" && !header.entries.back().dtype) {
      header.entries.back().dtype = text;
    } else {
      reject_unless_ignored();
    }
    return true;
  }

  bool number_unsigned(std::uint64_t number) override {
    if (depth_ != kNumber || list() == nullptr) {
      return reject_unless_ignored();
    }
    in_context({}, name_, [&] {
      require_within(kRankLimit, std::ssize(**list()) + 1);
      (*list())->push_back(checked_signed(number));
    });
    return true;
  }

  bool null() override { return (depth_ == kEntry && is_metadata()) || reject_unless_ignored(); }
  bool boolean(bool /*value*/) override { return reject_unless_ignored(); }
  bool number_integer(std::int64_t /*value*/) override { return reject_unless_ignored(); }
  bool number_float(double /*value*/, const std::string& /*text*/) override {
    return reject_unless_ignored();
  }
  bool binary(binary_t& /*value*/) override { return reject_unless_ignored(); }

  bool parse_error(std::size_t position, const std::string& token,
                   const nlohmann::json::exception& /*error*/) override {
    fail("the safetensors header is not valid JSON at its byte {}, near '{}'", position,
         excerpt(token, 20));
  }

 private:
  // What a value is, by the number of containers around it.
  static constexpr int kEntry = 1;
  static constexpr int kField = 2;
  static constexpr int kNumber = 3;

  [[nodiscard]] bool is_metadata() const { return name_ == kSafetensorsMetadataKey; }

  /// The list that the current field names, or null.
  [[nodiscard]] std::optional<std::vector<std::int64_t>>* list() {
    if (is_metadata() || (field_ != "shape" && field_ != "data_offsets")) {
      return nullptr;
    }
    return field_ == "shape" ? &header.entries.back().shape : &header.entries.back().data_offsets;
  }

  bool descend() {
    require_within(kNestingLimit, ++depth_);
    return true;
  }

  /// Anything may stand in a field that the format does not define.
  bool reject_unless_ignored() {
    if (depth_ < kEntry) {
      fail("the safetensors header is not a JSON object");
    }
    if (is_metadata()) {
      fail("the safetensors header's {} must map strings to strings", kSafetensorsMetadataKey);
    }
    if (depth_ == kEntry) {
      throw Error("its entry in the safetensors header is not an object", {}, name_);
    }
    if (field_ == "dtype" || list() != nullptr) {
      throw Error(fmt::format("its \"{}\" must be one {}", field_,
                              field_ == "dtype" ? "string" : "list of whole numbers from 0 up"),
                  {}, name_);
    }
    return true;
  }

  int depth_ = 0;
  std::string name_;
  std::string field_;
};

}  // namespace

SafetensorsHeader parse_safetensors_header(std::string_view json) {
  // The JSON parser would take it for the end.
  if (const std::size_t nul = json.find('\0'); nul != std::string_view::npos) {
    fail("the safetensors header is not valid JSON: its byte {} is a NUL", nul + 1);
  }
  SafetensorsHeaderEvents events;
  nlohmann::json::sax_parse(json.begin(), json.end(), &events);
  return std::move(events.header);
}

}  // namespace tenspect
