#include "checkpoint/quantised/stored_weight.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "io/paths.hpp"
#include "layout/shape.hpp"

namespace tenspect {

StoredWeight::StoredWeight(const NamedTensors& tensors, const std::string& codes_name,
                           const ScaleNaming& naming, const ModelConfig& config)
    : tensors_(&tensors),
      naming_(&naming),
      config_(&config),
      stem_(codes_name.substr(0, codes_name.size() - naming.codes.size())),
      part_names_{stem_ + std::string(naming.scales)},
      codes_(tensors.get(codes_name)),
      scales_(tensors.get(part_names_.front())) {}

std::optional<Tensor> StoredWeight::find(std::string_view ending) {
  std::string name = stem_ + std::string(ending);
  const Tensor* const part = tensors_->get(name);
  if (part == nullptr) {
    return std::nullopt;
  }
  part_names_.push_back(std::move(name));
  return *part;
}

Tensor StoredWeight::need(std::string_view ending) {
  std::optional<Tensor> part = find(ending);
  if (!part) {
    fail("these are quantised codes, but '{}{}' is missing", excerpt(stem_, 200), ending);
  }
  return *std::move(part);
}

std::vector<double> StoredWeight::need_values(std::string_view ending, std::int64_t most) {
  const Tensor part = need(ending);
  if (part.element_count() > most) {
    fail("'{}{}' has {}, but may have at most {}", excerpt(stem_, 200), ending,
         count_text(part.element_count(), "element"), count_text(most));
  }
  return part.to_vector<double>();
}

void StoredWeight::require_method(std::initializer_list<std::string_view> methods) const {
  if (!config_->path.empty() && std::ranges::find(methods, config_->method) == methods.end()) {
    fail(ErrorKind::Unsupported,
         "{} has the quant_method '{}', and tensors of these names are dequantised only for '{}'",
         file_name_of(config_->path), excerpt(config_->method),
         joined(std::vector<std::string>(methods.begin(), methods.end()), "', '"));
  }
}

void StoredWeight::require_setting(ConfigValue value,
                                   std::initializer_list<std::string_view> words) const {
  if (value && std::ranges::find(words, value.word()) == words.end()) {
    fail(ErrorKind::Unsupported, "{} has the {} '{}', which is not dequantised",
         file_name_of(config_->path), excerpt(value.key()), excerpt(value.word()));
  }
}

void StoredWeight::require_codes(std::initializer_list<DType> dtypes,
                                 std::size_t least_rank) const {
  if (std::ranges::find(dtypes, codes_->dtype()) == dtypes.end() || codes_->rank() < least_rank) {
    fail_unknown_layout();
  }
}

void StoredWeight::fail_unsettled(std::string_view doubt) const {
  fail(ErrorKind::Unsupported, "the tensors do not settle {}, and {}", doubt,
       config_->path.empty() ? "no config.json with the quantisation's settings is beside them"
                             : fmt::format("neither does {}", file_name_of(config_->path)));
}

void StoredWeight::fail_unknown_layout() const {
  std::vector<std::string> parts;
  for (const std::string& name : part_names_) {
    const Tensor& part = *tensors_->get(name);
    parts.push_back(fmt::format("'{}' of {} {}", excerpt(name, 200), part.dtype_name(),
                                list_text(part.shape())));
  }
  fail(ErrorKind::Unsupported,
       "quantised codes of {} {} with {} fit no scheme that is dequantised{}", codes_->dtype_name(),
       list_text(codes_->shape()), joined(parts, " and "),
       config_->path.empty()
           ? " without a config.json"
           : fmt::format(" under the settings in {}", file_name_of(config_->path)));
}

DequantisedWeight StoredWeight::finish(Tensor values) && {
  return {stem_ + std::string(naming_->weight), std::move(values),
          stem_ + std::string(naming_->codes), std::move(part_names_)};
}

}  // namespace tenspect
