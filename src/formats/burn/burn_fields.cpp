#include "formats/burn/burn_fields.hpp"

#include "base/fail.hpp"

namespace tenspect {

BurnDType read_burn_dtype(TokenReader& reader) {
  PackedToken token = reader.next();
  if (const auto* name = token.as<std::string>()) {
    return {*name, {}};
  }
  if (token.kind != PackedTokenKind::Map || !reader.has_more(token)) {
    fail("its dtype is neither a name nor a map with one key");
  }
  BurnDType dtype{reader.next_key(), {}};
  const PackedToken detail = reader.next();
  if (const auto* text = detail.as<std::string>()) {
    dtype.detail = *text;
  }
  reader.skip_rest(detail);
  reader.skip_rest(token);
  return dtype;
}

Shape read_burn_shape(TokenReader& reader) {
  PackedToken token = reader.next();
  if (token.kind == PackedTokenKind::Map && reader.has_more(token) && reader.next_key() == "dims") {
    Shape shape = reader.sizes_in(reader.next());
    reader.skip_rest(token);
    return shape;
  }
  return reader.sizes_in(token);
}

}  // namespace tenspect
