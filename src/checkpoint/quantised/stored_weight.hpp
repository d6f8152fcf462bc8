#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "checkpoint/quantised/model_config.hpp"
#include "tensor/dequantised_weights.hpp"
#include "tensor/scaled_codes.hpp"
#include "tenspect/container.hpp"

namespace tenspect {

/// The tensors and settings of one quantised weight, for a scheme to take what it needs from.
/// A part is named by what follows the stem, which is the codes' name less the naming's ending.
class StoredWeight {
 public:
  /// All but `codes_name` must outlive this.
  StoredWeight(const NamedTensors& tensors, const std::string& codes_name,
               const ScaleNaming& naming, const ModelConfig& config);

  [[nodiscard]] const Tensor& codes() const { return *codes_; }
  [[nodiscard]] const Tensor& scales() const { return *scales_; }
  [[nodiscard]] const std::string& stem() const { return stem_; }
  [[nodiscard]] const ModelConfig& config() const { return *config_; }

  /// Empty if there is no such part.
  [[nodiscard]] std::optional<Tensor> find(std::string_view ending);
  /// Throws `Error` if there is none.
  [[nodiscard]] Tensor need(std::string_view ending);
  /// Reads a part that holds settings. Throws `Error` unless it has at most `most` elements.
  [[nodiscard]] std::vector<double> need_values(std::string_view ending, std::int64_t most);

  /// Each refuses the weight unless it has one of these. What the config leaves out is fine.
  void require_method(std::initializer_list<std::string_view> methods) const;
  void require_setting(ConfigValue value, std::initializer_list<std::string_view> words) const;
  void require_codes(std::initializer_list<DType> dtypes, std::size_t least_rank) const;

  /// For what only a config could settle. `doubt` is a clause.
  [[noreturn]] void fail_unsettled(std::string_view doubt) const;
  /// For dtypes and shapes that no scheme of the family has.
  [[noreturn]] void fail_unknown_layout() const;

  /// What was assumed, for the file's notes.
  void set_note(std::string note) { note_ = std::move(note); }
  [[nodiscard]] const std::string& note() const { return note_; }

  [[nodiscard]] DequantisedWeight finish(Tensor values) &&;

 private:
  const NamedTensors* tensors_;
  const ScaleNaming* naming_;
  const ModelConfig* config_;
  std::string stem_;
  std::vector<std::string> part_names_;
  const Tensor* codes_;
  const Tensor* scales_;
  std::string note_;
};

}  // namespace tenspect
