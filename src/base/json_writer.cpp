#include "base/json_writer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>
#include <unordered_set>

#include "base/text.hpp"

namespace tenspect {
namespace {

constexpr std::size_t kJsonPieceBytes = 1 << 16;

bool needs_json_escape(char letter) {
  return letter < ' ' || letter > '~' || letter == '"' || letter == '\\';
}

void append_json_string(std::string& out, std::string_view text) {
  if (std::any_of(text.begin(), text.end(), needs_json_escape)) {
    // All in ASCII, so that the document is harmless on a terminal too.
    out += nlohmann::json(text).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
  } else {
    out.append(1, '"').append(text).append(1, '"');
  }
}

class NumberText {
 public:
  template <class Number>
  explicit NumberText(Number number) {
    char* const start = letters_.data();
    size_ = std::to_chars(start, start + letters_.size(), number).ptr - start;
  }

  [[nodiscard]] std::string_view view() const { return {letters_.data(), size_}; }

 private:
  std::array<char, 32> letters_{};
  std::size_t size_ = 0;
};

}  // namespace

JsonWriter::JsonWriter(Sink sink) : sink_(std::move(sink)) {}

JsonWriter& JsonWriter::begin_object() { return open('{'); }
JsonWriter& JsonWriter::end_object() { return close('}'); }
JsonWriter& JsonWriter::begin_array() { return open('['); }
JsonWriter& JsonWriter::end_array() { return close(']'); }

JsonWriter& JsonWriter::key(std::string_view name) {
  separate();
  append_json_string(pending_, name);
  pending_ += ": ";
  return *this;
}

JsonWriter& JsonWriter::null() { return value_text("null"); }

JsonWriter& JsonWriter::boolean(bool value) { return value_text(value ? "true" : "false"); }

JsonWriter& JsonWriter::integer(std::int64_t value) { return value_text(NumberText(value).view()); }

JsonWriter& JsonWriter::integers(std::span<const std::int64_t> values) {
  begin_array();
  for (const std::int64_t value : values) {
    integer(value);
  }
  return end_array();
}

JsonWriter& JsonWriter::number(double value) {
  if (!std::isfinite(value)) {
    return string(std::isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity");
  }
  const NumberText text(value);
  separate();
  pending_ += text.view();
  if (text.view().find_first_of(".e") == std::string_view::npos) {
    pending_ += ".0";  // Readers infer integers otherwise, and lose the sign of zero.
  }
  end_value();
  return *this;
}

JsonWriter& JsonWriter::string(std::string_view text) {
  separate();
  append_json_string(pending_, text);
  end_value();
  return *this;
}

JsonWriter& JsonWriter::scalar(const Scalar& value) {
  if (const auto* real = std::get_if<double>(&value)) {
    return number(*real);
  }
  if (const auto* whole = std::get_if<std::int64_t>(&value)) {
    return integer(*whole);
  }
  if (const auto* whole = std::get_if<std::uint64_t>(&value)) {
    return value_text(NumberText(*whole).view());
  }
  if (const auto* complex = std::get_if<Complex>(&value)) {
    return begin_array().number(complex->real).number(complex->imag).end_array();
  }
  return boolean(std::get<bool>(value));
}

JsonWriter& JsonWriter::metadata(const MetadataValue& value) {
  std::visit(
      [this]<class Held>(const Held& held) {
        if constexpr (std::is_same_v<Held, std::monostate>) {
          null();
        } else if constexpr (std::is_same_v<Held, std::string>) {
          string(held);
        } else if constexpr (std::is_same_v<Held, MetadataValue::List>) {
          begin_array();
          for (const MetadataValue& element : held) {
            metadata(element);
          }
          end_array();
        } else {
          scalar(held);
        }
      },
      value.value);
  return *this;
}

JsonWriter& JsonWriter::metadata(const Metadata& entries) {
  begin_object();
  std::unordered_set<std::string> keys;
  for (const MetadataEntry& entry : entries) {
    // Most readers would keep only one value of a repeated key.
    std::string name = valid_utf8(entry.key);
    while (!keys.insert(name).second) {
      name += fmt::format("#{}", keys.size());
    }
    key(name).metadata(entry.value);
  }
  return end_object();
}

JsonWriter& JsonWriter::open(char bracket) {
  separate();
  pending_ += bracket;
  ++depth_;
  return *this;
}

JsonWriter& JsonWriter::close(char bracket) {
  pending_ += bracket;
  --depth_;
  end_value();
  return *this;
}

JsonWriter& JsonWriter::value_text(std::string_view text) {
  separate();
  pending_ += text;
  end_value();
  return *this;
}

void JsonWriter::separate() {
  if (needs_comma_) {
    pending_ += ", ";
  }
  needs_comma_ = false;
}

void JsonWriter::end_value() {
  needs_comma_ = true;
  if (depth_ == 0) {
    pending_ += '\n';
  }
  if (depth_ == 0 || pending_.size() >= kJsonPieceBytes) {
    sink_(pending_);
    pending_.clear();
  }
}

}  // namespace tenspect
