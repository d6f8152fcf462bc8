#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "checkpoint/operand.hpp"
#include "commands/heat_map.hpp"
#include "commands/inspect/histogram.hpp"
#include "commands/inspect/suspicion.hpp"
#include "commands/storage_use.hpp"
#include "tenspect/distribution.hpp"
#include "tenspect/file.hpp"

namespace tenspect {

struct InspectedFile {
  FileInfo info;
  /// Saved storage that no tensor reads, selected or not.
  std::int64_t unused_bytes = 0;
  bool is_unused_exact = true;
};

/// What one path opened into: a file, a checkpoint's shards or a folder.
struct InspectedInput {
  std::string path;
  Naming naming = Naming::Stored;
  /// Selected or not.
  std::size_t tensor_count = 0;
  std::vector<InspectedFile> files;
};

/// What reading a tensor's values showed.
struct Findings {
  Statistics statistics;
  std::vector<Suspicion> suspicions;
  /// Empty unless it was asked for and some value is finite.
  Histogram histogram;
};

struct Quantile {
  double fraction = 0;
  /// NaN if no value is finite.
  double value = 0;
};

/// Each part is empty unless it was asked for.
struct Distribution {
  std::vector<Quantile> quantiles;
  std::optional<std::vector<IndexedValue>> top;
  /// Also empty if the tensor lacks the axis.
  std::optional<AxisStatistics> per_axis;
};

struct InspectedTensor {
  /// Its place in `Inspection::inputs`.
  std::size_t input = 0;
  /// In `Inspection::selections`.
  const NamedTensors::Entry* entry = nullptr;
  /// What `--slice` picks.
  std::unique_ptr<const Layout> slice;
  /// In `Inspection::storages`. Null for a `NotInit` tensor.
  const StorageUse* storage = nullptr;
  /// Why its values cannot be read, or could not be; else empty.
  std::string unreadable_reason;
  std::unique_ptr<const Findings> findings;
  std::unique_ptr<const HeatMap> heat_map;
  std::unique_ptr<const Distribution> distribution;

  [[nodiscard]] const std::string& name() const { return entry->id; }
  [[nodiscard]] const Tensor& tensor() const { return entry->tensor; }
  /// The slice, or else all of it: what findings, values and pictures are of.
  [[nodiscard]] Tensor view() const { return slice ? tensor().with_layout(*slice) : tensor(); }
  [[nodiscard]] std::int64_t view_element_count() const {
    return (slice ? *slice : tensor().layout()).element_count();
  }
  /// `error`, with this tensor's file and name.
  [[nodiscard]] Error blamed(const Error& error) const;
};

struct Inspection {
  std::vector<InspectedInput> inputs;
  /// One for each input.
  std::vector<StorageMap> storages;
  /// What each operand that opened selects.
  std::vector<TensorFile> selections;
  /// Operand by operand, each in the order of its file.
  std::vector<InspectedTensor> tensors;
  std::vector<std::string> notes;
  /// What failed without stopping the rest.
  std::vector<Error> errors;
};

struct InspectRequest {
  std::vector<std::string> operands;
  OpenOptions open_options;
  Selection selection;
  std::optional<std::string> slice;
};

/// Reads headers only. An operand that fails goes into `errors`, and the others are still listed.
[[nodiscard]] Inspection list_tensors(const InspectRequest& request);

}  // namespace tenspect
