#pragma once

#include <optional>
#include <string>

#include "base/json_writer.hpp"
#include "commands/plan/drawing.hpp"
#include "commands/plan/plan.hpp"
#include "report/style.hpp"

namespace tenspect {

struct WrittenResult {
  std::string path;
  DType dtype = DType::Float32;
};

/// A plan, and what came of it.
struct PlanReport {
  Plan plan;
  /// The tensor's name in its file; empty under `--shape`.
  std::string name;
  /// False if a view was refused, or was required and not found.
  bool is_ok = true;
  std::optional<Drawing> drawing;
  std::optional<WrittenResult> written;
};

void write_plan_text(const PlanReport& report, const TextOutput& out);
void write_plan_json(const PlanReport& report, JsonWriter& json);

/// The grids of `--draw`.
void write_plan_drawing(const Plan& plan, const Drawing& drawing, const TextOutput& out);

/// Under NumPy's rules, `strides` in bytes, if each element has an address and they fit 64 bits.
[[nodiscard]] std::optional<Strides> shown_byte_strides(const Plan& plan, const Strides& strides);

}  // namespace tenspect
