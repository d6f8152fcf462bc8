#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "tenspect/metadata.hpp"
#include "tenspect/scalar.hpp"

namespace tenspect {

/// Streams one strictly valid JSON document, so that its size costs no memory.
/// Commas are placed for the caller. Calls chain: `json.key("shape").integers(shape)`.
class JsonWriter {
 public:
  using Sink = std::function<void(std::string_view)>;

  /// `sink` gets the text in pieces; the last comes when the outermost value ends.
  explicit JsonWriter(Sink sink);

  JsonWriter& begin_object();
  JsonWriter& end_object();
  JsonWriter& begin_array();
  JsonWriter& end_array();
  JsonWriter& key(std::string_view name);

  JsonWriter& null();
  JsonWriter& boolean(bool value);
  JsonWriter& integer(std::int64_t value);
  JsonWriter& integers(std::span<const std::int64_t> values);
  /// Exact when read as float64; "NaN", "Infinity" or "-Infinity" if it is not finite.
  JsonWriter& number(double value);
  /// Invalid UTF-8 becomes U+FFFD.
  JsonWriter& string(std::string_view text);
  /// A complex number is `[real, imag]`.
  JsonWriter& scalar(const Scalar& value);
  JsonWriter& metadata(const MetadataValue& value);
  /// As one object.
  JsonWriter& metadata(const Metadata& entries);

 private:
  JsonWriter& open(char bracket);
  JsonWriter& close(char bracket);
  JsonWriter& value_text(std::string_view text);
  void separate();
  void end_value();

  Sink sink_;
  std::string pending_;
  int depth_ = 0;
  bool needs_comma_ = false;
};

}  // namespace tenspect
