#include <array>

#include "commands/inspect/totals.hpp"
#include "report/inspect/distribution_report.hpp"
#include "report/inspect/graph_report.hpp"
#include "report/inspect/inspect_report.hpp"
#include "report/tensor_json.hpp"

namespace tenspect {
namespace {

// In the order of their enumerators.
constexpr auto kSuspicionJsonNames =
    std::to_array<std::string_view>({"nan", "inf", "all_zeros", "constant", "float16_overflow"});
constexpr auto kHeatQuantityJsonNames =
    std::to_array<std::string_view>({"value", "magnitude", "error"});

void write_file_object(JsonWriter& json, const InspectedFile& file) {
  json.begin_object();
  json.key("path").string(file.info.path);
  json.key("format").string(file.info.format);
  json.key("bytes").integer(file.info.size_bytes);
  json.key("unused_bytes").integer(file.unused_bytes);
  if (!file.is_unused_exact) {
    json.key("unused_bytes_exact").boolean(false);
  }
  json.key("metadata").metadata(file.info.metadata);
  if (file.info.graph) {
    write_graph_keys(json, *file.info.graph);
  }
  json.end_object();
}

void write_stats_object(JsonWriter& json, const Statistics& statistics, DType dtype) {
  json.begin_object();
  if (const std::optional<FiniteSummary>& finite = statistics.finite) {
    json.key("min").scalar(finite->min).key("max").scalar(finite->max);
    json.key("mean").number(finite->mean).key("std").number(finite->standard_deviation);
  } else {
    json.key("min").null().key("max").null().key("mean").null().key("std").null();
  }
  json.key("nan").integer(statistics.nan_count);
  json.key("inf").integer(statistics.infinity_count);
  json.key("zeros").integer(statistics.zero_count);
  if (kind_of(dtype) == DTypeKind::Complex) {
    json.key("of").string("magnitude");
  }
  json.end_object();
}

void write_flag_objects(JsonWriter& json, const std::vector<Suspicion>& suspicions) {
  json.begin_array();
  for (const Suspicion& suspicion : suspicions) {
    json.begin_object();
    json.key("kind").string(kSuspicionJsonNames.at(static_cast<std::size_t>(suspicion.kind)));
    if (suspicion.first_index) {
      json.key("index").integers(*suspicion.first_index);
    }
    json.end_object();
  }
  json.end_array();
}

void write_bin_objects(JsonWriter& json, const Histogram& histogram) {
  json.begin_array();
  for (const HistogramBin& bin : histogram) {
    json.begin_object();
    json.key("from").scalar(bin.low).key("to").scalar(bin.high).key("count").integer(bin.count);
    json.end_object();
  }
  json.end_array();
}

void write_heat_map_object(JsonWriter& json, const HeatMap& map) {
  json.begin_object();
  json.key("of").string(kHeatQuantityJsonNames.at(static_cast<std::size_t>(map.quantity)));
  json.key("matrix").integers(std::array{map.matrix.rows, map.matrix.columns});
  json.key("block").integers(std::array{map.block.rows, map.block.columns});
  json.key("grid").integers(std::array{map.grid.rows, map.grid.columns});
  json.key("cells").begin_array();
  for (const double cell : map.cells) {
    json.number(cell);
  }
  json.end_array().end_object();
}

void write_inspected_object(JsonWriter& json, const InspectedTensor& inspected,
                            const InspectDisplay& display) {
  json.begin_object();
  write_tensor_keys(json, inspected.name(), inspected.tensor(), inspected.storage);
  if (inspected.slice) {
    json.key("slice_shape").integers(inspected.slice->shape());
  }
  if (!inspected.unreadable_reason.empty()) {
    json.key("unreadable").string(inspected.unreadable_reason);
  }
  const Findings* findings = inspected.findings.get();
  if (display.statistics && findings != nullptr) {
    write_stats_object(json.key("stats"), findings->statistics, inspected.tensor().dtype());
    write_flag_objects(json.key("flags"), findings->suspicions);
  } else if (display.statistics) {
    json.key("stats").null();
  }
  if (findings != nullptr && !findings->histogram.empty()) {
    write_bin_objects(json.key("histogram"), findings->histogram);
  }
  if (inspected.distribution) {
    write_distribution_keys(json, *inspected.distribution);
  }
  if (inspected.heat_map) {
    write_heat_map_object(json.key("heatmap"), *inspected.heat_map);
  }
  if (display.values && inspected.unreadable_reason.empty()) {
    write_values_key(json, inspected.name(), inspected.view());
  }
  json.end_object();
}

void write_group_objects(JsonWriter& json, std::string_view label_key,
                         const std::vector<Totals>& groups) {
  json.begin_array();
  for (const Totals& group : groups) {
    json.begin_object();
    json.key(label_key).string(group.label);
    json.key("tensors").integer(group.tensor_count);
    json.key("elements").integer(group.element_count);
    json.key("bytes").integer(group.size_bytes);
    json.end_object();
  }
  json.end_array();
}

}  // namespace

void write_inspection_keys(JsonWriter& json, const Inspection& inspection,
                           const InspectDisplay& display) {
  json.key("files").begin_array();
  for (const InspectedInput& input : inspection.inputs) {
    for (const InspectedFile& file : input.files) {
      write_file_object(json, file);
    }
  }
  json.end_array().key("tensors").begin_array();
  for (const InspectedTensor& inspected : inspection.tensors) {
    write_inspected_object(json, inspected, display);
  }
  json.end_array();
  write_totals_keys(json, inspection, display);
}

void write_totals_keys(JsonWriter& json, const Inspection& inspection,
                       const InspectDisplay& display) {
  const std::vector<const InspectedTensor*> tensors = all_tensors_of(inspection);
  const Totals totals = totals_of(tensors);
  json.key("totals").begin_object();
  json.key("tensors").integer(totals.tensor_count);
  json.key("elements").integer(totals.element_count);
  json.key("storage_bytes").integer(totals.storage_bytes);
  json.end_object();
  write_group_objects(json.key("dtypes"), "dtype", totals_by_dtype(tensors));
  if (display.depth) {
    write_group_objects(json.key("prefixes"), "prefix",
                        totals_by_prefix(tensors, *display.depth, display.order));
  }
}

}  // namespace tenspect
