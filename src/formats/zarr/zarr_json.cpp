#include "formats/zarr/zarr_json.hpp"

#include "base/digits.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"

namespace tenspect {
namespace {

[[noreturn]] void fail_zarr_value(const JsonTree& value, std::string_view wanted) {
  fail("the Zarr metadata is damaged: {} is {}, not {}",
       value.key.empty() ? "a value" : printable(excerpt(value.key)),
       value.text.empty() ? std::string(value.description()) : printable(excerpt(value.text)),
       wanted);
}

}  // namespace

std::int64_t zarr_integer(const JsonTree& value) {
  const std::optional<std::int64_t> number = to_integer(value.text);
  if (!number) {
    fail_zarr_value(value, "an integer");
  }
  return *number;
}

double zarr_real(const JsonTree& value) {
  const auto number = whole_text_as<double>(value.text);
  if (!number) {
    fail_zarr_value(value, "a number");
  }
  return *number;
}

Shape zarr_integers(const JsonTree& object, std::string_view key) {
  const JsonTree& list = object.member(key);
  if (list.kind != JsonTree::Kind::List) {
    fail("the Zarr metadata is damaged: it has no list '{}'", key);
  }
  require_within(kRankLimit, std::ssize(list.children));
  Shape numbers;
  for (const JsonTree& item : list.children) {
    numbers.push_back(zarr_integer(item));
  }
  return numbers;
}

ZarrExtension::ZarrExtension(const JsonTree& value) : name(value.text), settings(&value) {
  if (const JsonTree& id = value.member("id"); !id.text.empty()) {
    name = id.text;
  } else if (value.kind == JsonTree::Kind::Object) {
    name = value.member("name").text;
    settings = &value.member("configuration");
  }
}

void ZarrExtension::refuse(std::string_view kind, std::string_view condition) const {
  fail(ErrorKind::Unsupported, "the Zarr {} '{}' is not read{}{}", kind, printable(excerpt(name)),
       condition.empty() ? "" : " ", condition);
}

}  // namespace tenspect
