#include "formats/chunked/attributes.hpp"

#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/names.hpp"
#include "formats/pytorch/pickle_scalar.hpp"

namespace tenspect {
namespace {

/// NetCDF's, xarray's and GDAL's. xarray sets one to NaN on every variable of floats.
constexpr std::string_view kMissingValueMarks =
    "_FillValue missing_value fill_value _NoDataValue nodata nodatavals";

/// Returns whether any of them is a float. JSON may write 1.0 as 1.
bool collect_attribute_numbers(const MetadataValue& value, std::vector<Scalar>& numbers) {
  bool has_floats = false;
  if (const auto* const number = std::get_if<double>(&value.value)) {
    numbers.emplace_back(*number);
    has_floats = true;
  } else if (const auto* const integer = std::get_if<std::int64_t>(&value.value)) {
    numbers.emplace_back(*integer);
  } else if (const auto* const items = std::get_if<MetadataValue::List>(&value.value)) {
    for (const MetadataValue& item : *items) {
      has_floats = collect_attribute_numbers(item, numbers) || has_floats;
    }
  }
  return has_floats;
}

}  // namespace

void add_attribute(std::string key, MetadataValue value, Saves& saves) {
  std::vector<Scalar> numbers;
  if (collect_attribute_numbers(value, numbers) &&
      !matches_one_of(kMissingValueMarks, key.substr(key.rfind('.') + 1))) {
    const bool is_list = std::holds_alternative<MetadataValue::List>(value.value);
    saves.add_numbers(key,
                      describe_numbers(numbers, is_list ? Shape{std::ssize(numbers)} : Shape{}));
  }
  saves.index().add_metadata(std::move(key), std::move(value));
}

}  // namespace tenspect
