#include <cmath>

#include "commands/inspect/notable_slices.hpp"
#include "report/inspect/distribution_report.hpp"

namespace tenspect {
namespace {

void write_per_axis_object(JsonWriter& json, const AxisStatistics& slices) {
  using Finite = SliceStatistics::Finite;
  const auto write_list = [&](std::string_view key, const auto& write_entry) {
    json.key(key).begin_array();
    for (std::size_t index = 0; index < slices.size(); ++index) {
      write_entry(slices[index]);
    }
    json.end_array();
  };
  const auto write_finite = [&](std::string_view key, auto Finite::*figure) {
    write_list(key, [&](const SliceStatistics& slice) {
      slice.finite ? json.scalar(*slice.finite.*figure) : json.null();
    });
  };
  json.begin_object().key("axis").integer(static_cast<std::int64_t>(slices.axis()));
  write_finite("min", &Finite::min);
  write_finite("max", &Finite::max);
  write_finite("mean", &Finite::mean);
  write_finite("std", &Finite::standard_deviation);
  write_finite("norm", &Finite::norm);
  write_list("nan", [&](const SliceStatistics& slice) { json.integer(slice.nan_count); });
  write_list("inf", [&](const SliceStatistics& slice) { json.integer(slice.infinity_count); });
  const NotableSlices notable = notable_slices(slices);
  json.key("outliers").begin_array();
  for (const OutlyingSlice& outlier : notable.outliers) {
    json.integer(outlier.index);
  }
  json.end_array().key("dead").integers(notable.dead).end_object();
}

}  // namespace

void write_distribution_keys(JsonWriter& json, const Distribution& distribution) {
  if (!distribution.quantiles.empty()) {
    json.key("quantiles").begin_array();
    for (const Quantile& quantile : distribution.quantiles) {
      std::isnan(quantile.value) ? json.null() : json.number(quantile.value);
    }
    json.end_array();
  }
  if (distribution.top) {
    json.key("top").begin_array();
    for (const auto& [index, value] : *distribution.top) {
      json.begin_object().key("index").integers(index).key("value").scalar(value).end_object();
    }
    json.end_array();
  }
  if (distribution.per_axis) {
    write_per_axis_object(json.key("per_axis"), *distribution.per_axis);
  }
}

}  // namespace tenspect
