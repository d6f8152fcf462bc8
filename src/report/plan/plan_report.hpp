#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/json_writer.hpp"
#include "commands/plan/drawing.hpp"
#include "plan/advice/cures.hpp"
#include "plan/detail.hpp"
#include "report/style.hpp"
#include "tenspect/cast.hpp"

namespace tenspect {

struct WrittenResult {
  std::string path;
  DType dtype = DType::Float32;
  CastCounters counters;
};

enum class PlanExtent : std::uint8_t {
  /// A long plan folds its repeats, and a very long one shows only its copies.
  Fitting,
  EveryStep,
};

/// A plan, and what came of it.
struct PlanReport {
  Plan plan;
  /// The tensor's name in its file; empty if it is in none.
  std::string name;
  /// False if a view was refused, or was required and is not certain.
  bool is_ok = true;
  PlanExtent extent = PlanExtent::Fitting;
  std::optional<Drawing> drawing;
  std::optional<WrittenResult> written;
};

void write_plan_text(const PlanReport& report, const TextOutput& out);
void write_plan_json(const PlanReport& report, SettingWording wording, JsonWriter& json);

/// The table of steps. False, and nothing is written, if it would not fit.
bool write_step_table(const Plan::Detail& plan, PlanExtent extent, const TextOutput& out);
/// The grids of a drawing.
void write_plan_drawing(const Drawing& drawing, const TextOutput& out);

inline constexpr std::size_t kWidestOpInTable = 60;
/// "model.py:14: MESSAGE (HINT)".
[[nodiscard]] std::string remark_text(const Plan::Remark& remark, SettingWording wording);
/// The name of `action` among those that a step can have: a refused view is a `Recompute`.
[[nodiscard]] std::string_view step_action_name(Action action);

}  // namespace tenspect
