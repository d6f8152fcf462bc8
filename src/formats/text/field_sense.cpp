#include "formats/text/field_sense.hpp"

#include <algorithm>
#include <string>
#include <vector>

#include "base/text.hpp"

namespace tenspect {
namespace {

// Both are sorted. Words that may go either way, such as "error", "label", "time" and "ids", are in
// neither.
constexpr std::string_view kWordsForText =
    "at author caption category checkpoint city code comment comments commit country created date "
    "description device dir email file filename folder hash id key language license message name "
    "names note notes parent path prompt reason remark remarks resume sha sku status tag tags text "
    "timestamp title type unit units updated uri url user uuid version zip";
constexpr std::string_view kWordsForMeasures =
    "acc accuracy auc bias bleu correlation grad logit logits logprob loss lr mae max mean metric "
    "min mse norm perplexity ppl precision prob probability rate recall reward rmse score std sum "
    "value var variance weight";

bool is_word_for_text(std::string_view word) {
  static const std::vector<std::string_view> words = words_of(kWordsForText);
  return std::ranges::binary_search(words, word);
}

bool is_word_for_measure(std::string_view word) {
  static const std::vector<std::string_view> words = words_of(kWordsForMeasures);
  return std::ranges::binary_search(words, word);
}

}  // namespace

FieldSense sense_of_field(std::string_view name) {
  const auto is_lower = [](char letter) { return letter >= 'a' && letter <= 'z'; };
  std::string spaced;
  for (const char letter : name) {
    const bool is_upper = letter >= 'A' && letter <= 'Z';
    if (is_upper && !spaced.empty() && is_lower(spaced.back())) {
      spaced += ' ';
    }
    spaced += is_upper || is_lower(letter) ? letter : ' ';
  }
  spaced = lower_case(spaced);
  const std::vector<std::string_view> words = words_of(spaced);
  // The last word is the noun, as in "loss_type".
  if (!words.empty() && is_word_for_text(words.back())) {
    return FieldSense::Text;
  }
  return std::ranges::any_of(words, is_word_for_measure) ? FieldSense::Measure
                                                         : FieldSense::Unknown;
}

}  // namespace tenspect
