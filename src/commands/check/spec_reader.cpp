#include <nlohmann/json.hpp>

#include <algorithm>
#include <set>

#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "commands/check/spec.hpp"
#include "formats/text/text_file.hpp"
#include "io/codecs/utf16.hpp"
#include "io/file_source.hpp"
#include "layout/scalar_text.hpp"
#include "layout/shape.hpp"

namespace tenspect {
namespace {

/// Builds a spec from parser events. A tree would drop a repeated key, and with it a rule.
class SpecBuilder final : public nlohmann::json_sax<nlohmann::json> {
 public:
  [[nodiscard]] Spec take() { return std::move(spec_); }

  bool null() override { return place_ == Place::ShapeList ? add_extent("*") : refuse("null"); }

  bool boolean(bool value) override {
    if (is_at(Place::Top, "allow_extra")) {
      spec_.allows_extra = value;
    } else if (is_at(Place::Entry, "finite")) {
      rules().is_finite = value;
    } else if (is_at(Place::Entry, "contiguous")) {
      rules().is_contiguous = value;
    } else {
      refuse(value ? "true" : "false");
    }
    return true;
  }

  bool number_integer(number_integer_t value) override {
    return number(value, std::to_string(value));
  }
  bool number_unsigned(number_unsigned_t value) override {
    return number(value, std::to_string(value));
  }
  bool number_float(number_float_t value, const string_t& text) override {
    return number(value, text);
  }

  bool string(string_t& text) override {
    if (place_ == Place::ShapeList) {
      add_extent(std::string(trimmed(text)));
    } else if (is_at(Place::Entry, "shape")) {
      rules().shape.emplace(split_shape(text));
    } else if (is_at(Place::Entry, "dtype")) {
      rules().dtype = parse_dtype_label(text);
    } else if (is_at(Place::Entry, "location")) {
      rules().location = parse_location(text);
    } else if (is_at(Place::Entry, "min") || is_at(Place::Entry, "max")) {
      number(parse_scalar(text), text);
    } else {
      refuse("a string");
    }
    return true;
  }

  bool binary(binary_t& /*bytes*/) override { return refuse("binary data"); }

  bool start_object(std::size_t /*size*/) override {
    if (place_ == Place::Outside) {
      place_ = Place::Top;
    } else if (is_at(Place::Top, "tensors")) {
      place_ = Place::Tensors;
    } else if (place_ == Place::Tensors) {
      place_ = Place::Entry;
      rule_keys_.clear();
    } else {
      refuse("an object");
    }
    return true;
  }

  bool key(string_t& key) override {
    if (place_ == Place::Tensors) {
      require_within(kNameLimit, std::ssize(key));
      require_within(kTensorCountLimit, std::ssize(spec_.entries) + 1);
      spec_.entries.push_back({key, {}});
      return true;
    }
    const std::vector<std::string> known = known_keys();
    if (std::find(known.begin(), known.end(), key) == known.end()) {
      fail("unknown key \"{}\" in the spec: the keys here are {}", excerpt(key),
           joined(known, ", "));
    }
    if (!(place_ == Place::Top ? top_keys_ : rule_keys_).insert(key).second) {
      fail("the key \"{}\" comes twice in one object of the spec", key);
    }
    key_ = key;
    return true;
  }

  bool end_object() override {
    if (place_ == Place::Entry) {
      require_valid(rules());
    }
    place_ = static_cast<Place>(static_cast<int>(place_) - 1);
    return true;
  }

  bool start_array(std::size_t /*size*/) override {
    if (!is_at(Place::Entry, "shape")) {
      refuse("a list");
    }
    place_ = Place::ShapeList;
    extents_.clear();
    return true;
  }

  bool end_array() override {
    place_ = Place::Entry;
    rules().shape.emplace(extents_);
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const nlohmann::json::exception& error) override {
    const std::string_view what = error.what();
    fail("the spec is not valid JSON: {}", excerpt(what.substr(what.find("] ") + 2), 200));
  }

  /// The glob whose rules are being read, or nothing.
  [[nodiscard]] std::string current_glob() const {
    return place_ >= Place::Tensors && !spec_.entries.empty() ? spec_.entries.back().glob : "";
  }

 private:
  /// Each lies inside the one before.
  enum class Place : std::uint8_t { Outside, Top, Tensors, Entry, ShapeList };

  [[nodiscard]] bool is_at(Place place, std::string_view key) const {
    return place_ == place && key_ == key;
  }

  CheckRules& rules() { return spec_.entries.back().rules; }

  [[nodiscard]] std::vector<std::string> known_keys() const {
    if (place_ == Place::Top) {
      return {"tensors", "allow_extra"};
    }
    return {"shape", "dtype", "finite", "min", "max", "contiguous", "location"};
  }

  bool add_extent(std::string entry) {
    require_within(kRankLimit, std::ssize(extents_));
    extents_.push_back(std::move(entry));
    return true;
  }

  bool number(const Scalar& value, const std::string& text) {
    if (place_ == Place::ShapeList) {
      add_extent(text);
    } else if (is_at(Place::Entry, "shape")) {
      rules().shape.emplace(std::vector{text});
    } else if (is_at(Place::Entry, "min")) {
      rules().min = value;
    } else if (is_at(Place::Entry, "max")) {
      rules().max = value;
    } else {
      refuse("a number");
    }
    return true;
  }

  bool refuse(std::string_view found) const {
    if (place_ == Place::Outside) {
      fail("a spec is an object with the key \"tensors\", not {}", found);
    }
    if (place_ == Place::Tensors) {
      fail("expected an object of rules, such as {{\"finite\": true}}, not {}", found);
    }
    const bool is_switch = key_ == "allow_extra" || key_ == "finite" || key_ == "contiguous";
    const bool is_bound = key_ == "min" || key_ == "max";
    const char* const wanted = is_switch           ? "true or false"
                               : is_bound          ? "a number"
                               : key_ == "tensors" ? "an object"
                               : key_ == "shape"   ? "a string or a list of extents"
                                                   : "a string";
    fail("\"{}\" takes {}, not {}", key_, wanted, found);
  }

  Spec spec_;
  Place place_ = Place::Outside;
  std::string key_;
  std::set<std::string> top_keys_;
  std::set<std::string> rule_keys_;
  std::vector<std::string> extents_;
};

}  // namespace

Spec parse_spec(std::string_view json) {
  SpecBuilder builder;
  try {
    nlohmann::json::sax_parse(json.begin(), json.end(), &builder);
  } catch (const Error& error) {
    throw with_context(error, {}, builder.current_glob());
  }
  return builder.take();
}

Spec read_spec(const std::string& path) {
  return in_context(path, {}, [&] {
    const SourcePtr source = as_utf8(open_source(path));
    require_within(kHeaderLimit, source->size_bytes());
    return parse_spec(TextFile(*source).text());
  });
}

}  // namespace tenspect
