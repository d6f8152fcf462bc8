#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "commands/match/assignment.hpp"

namespace tenspect::match {
namespace {

using Tally = std::map<std::int64_t, std::size_t>;

/// The value that more than half have, if there is one.
std::optional<std::int64_t> majority_of(const Tally& tally, std::size_t total) {
  const auto best = std::max_element(
      tally.begin(), tally.end(),
      [](const auto& left, const auto& right) { return left.second < right.second; });
  return best != tally.end() && 2 * best->second > total ? std::optional(best->first)
                                                         : std::nullopt;
}

/// Links whose names differ in one number on each side.
struct Series {
  std::vector<const Link*> links;
  std::size_t from_place = 0;
  std::size_t to_place = 0;
  /// Each in rising order, so that tensors that changed places do not change them.
  std::vector<std::int64_t> from_numbers{};
  std::vector<std::int64_t> to_numbers{};
};

class ProgressionVote {
 public:
  ProgressionVote(std::span<const Link* const> links, Assignment& assignment)
      : assignment_(&assignment) {
    std::map<std::tuple<std::string, std::string, std::int64_t>, std::vector<const Link*>> groups;
    for (const Link* link : links) {
      if (link->from.size() == 1 && !assignment.has_taken_source(link->from) &&
          !assignment.is_taken(Side::Actual, link->to)) {
        groups[{from_name(*link).family(), to_name(*link).skeleton(),
                assignment.subjects().actual[link->to].count()}]
            .push_back(link);
        link_to_.emplace(link->to, link);
      }
    }
    for (auto& [key, group] : groups) {
      if (std::optional<Series> series = series_of(std::move(group))) {
        series_.push_back(*std::move(series));
      }
    }
  }

  void run() {
    // Every layer has the same tensors, so the families of one model share their step.
    Tally steps;
    std::size_t total = 0;
    for (const Series& series : series_) {
      for (std::size_t i = 1; i < series.links.size(); ++i, ++total) {
        const std::int64_t across = series.from_numbers[i] - series.from_numbers[i - 1];
        const std::int64_t up = series.to_numbers[i] - series.to_numbers[i - 1];
        if (up % across == 0) {
          ++steps[up / across];
        }
      }
    }
    if (const std::optional<std::int64_t> step = majority_of(steps, total)) {
      std::vector<const Series*> split;
      for (const Series& series : series_) {
        Tally starts;
        for (std::size_t i = 0; i < series.links.size(); ++i) {
          ++starts[series.to_numbers[i] - *step * series.from_numbers[i]];
        }
        if (const std::optional<std::int64_t> start = majority_of(starts, series.links.size())) {
          govern(series, *step, *start);
        } else if (series.links.size() == 2) {
          split.push_back(&series);
        }
      }
      // Two layers have no majority, so the first is right unless only the second is in order.
      const std::size_t right = !is_in_usual_order(split, 0) && is_in_usual_order(split, 1) ? 1 : 0;
      for (const Series* series : split) {
        govern(*series, *step, series->to_numbers[right] - *step * series->from_numbers[right]);
      }
    }
  }

 private:
  [[nodiscard]] const NumberedName& from_name(const Link& link) const {
    return assignment_->numbered(Side::Expected, link.from.front());
  }
  [[nodiscard]] const NumberedName& to_name(const Link& link) const {
    return assignment_->numbered(Side::Actual, link.to);
  }

  [[nodiscard]] bool is_in_usual_order(const std::vector<const Series*>& all,
                                       std::size_t layer) const {
    std::map<std::int64_t, std::optional<std::size_t>> roles;
    for (const Series* series : all) {
      const Subject& source = assignment_->subjects().expected[series->links.front()->from.front()];
      if (source.shape().size() > 1) {
        roles[series->to_numbers[layer]] = role_of(source.name());
      }
    }
    return std::ranges::is_sorted(roles, {}, [](const auto& entry) { return entry.second; });
  }

  /// The one place at which the names' numbers vary, and those numbers if they are all different.
  template <class NameOf>
  static std::optional<std::size_t> varying_place(const std::vector<const Link*>& links,
                                                  const NameOf& name_of,
                                                  std::vector<std::int64_t>& numbers) {
    const NumberedName& first = name_of(*links.front());
    for (std::size_t place = 0; place < first.numbers().size(); ++place) {
      if (std::all_of(links.begin(), links.end(), [&](const Link* link) {
            return name_of(*link).with({place}, "") == first.with({place}, "");
          })) {
        for (const Link* link : links) {
          numbers.push_back(name_of(*link).value(place));
        }
        std::sort(numbers.begin(), numbers.end());
        return numbers.front() >= 0 &&
                       std::adjacent_find(numbers.begin(), numbers.end()) == numbers.end()
                   ? std::optional(place)
                   : std::nullopt;
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Series> series_of(std::vector<const Link*> links) const {
    Series series{std::move(links)};
    const auto from = varying_place(
        series.links, [&](const Link& link) -> const auto& { return from_name(link); },
        series.from_numbers);
    const auto to = varying_place(
        series.links, [&](const Link& link) -> const auto& { return to_name(link); },
        series.to_numbers);
    if (series.links.size() < 2 || !from || !to) {
      return std::nullopt;
    }
    series.from_place = *from;
    series.to_place = *to;
    return series;
  }

  void govern(const Series& series, std::int64_t step, std::int64_t start) {
    const Link& model = *series.links.front();
    const std::size_t width = to_name(model).numbers()[series.to_place].size();
    const auto target_of = [&](std::size_t source) {
      const std::string number = std::to_string(
          start + step * assignment_->numbered(Side::Expected, source).value(series.from_place));
      const std::string padded = std::string(width - std::min(width, number.size()), '0') + number;
      const auto target =
          assignment_->find(Side::Actual, to_name(model).with({series.to_place}, number));
      return target
                 ? target
                 : assignment_->find(Side::Actual, to_name(model).with({series.to_place}, padded));
    };
    Family family;
    std::vector<const Link*> strays;
    std::size_t support = 0;
    for (const std::size_t source : siblings_of(series)) {
      const std::optional<std::size_t> target = target_of(source);
      if (!target || assignment_->is_taken(Side::Actual, *target) ||
          assignment_->subjects().actual[*target].count() !=
              assignment_->subjects().actual[model.to].count()) {
        continue;
      }
      const auto link = link_to_.find(*target);
      const bool is_followed = link != link_to_.end() && link->second->from.front() == source;
      family.members.push_back({{source},
                                assignment_->name(Side::Actual, *target),
                                is_followed ? link->second : nullptr});
      support += is_followed ? 1 : 0;
    }
    // Numbers that are mere labels also step evenly once they are sorted, but only in one series.
    if ((support > 1 && 2 * support >= series.links.size()) ||
        (series_.size() > 1 && family.members.size() > 1)) {
      assignment_->add(std::move(family), series.links);
    }
  }

  /// The series' tensors of EXPECTED, and those that would be in it if they had a link.
  [[nodiscard]] std::vector<std::size_t> siblings_of(const Series& series) const {
    const NumberedName& model = from_name(*series.links.front());
    const Shape& shape =
        assignment_->subjects().expected[series.links.front()->from.front()].shape();
    std::vector<std::size_t> siblings;
    for (const Link* link : series.links) {
      siblings.push_back(link->from.front());
    }
    // As far again on each side, and into every gap, unless the numbers are sparse.
    const std::int64_t reach = std::ssize(series.links);
    const std::int64_t last =
        std::min(series.from_numbers.back(), series.from_numbers.front() + 8 * reach) + reach;
    for (std::int64_t number = std::max<std::int64_t>(series.from_numbers.front() - reach, 0);
         number <= last; ++number) {
      const auto source = assignment_->find(
          Side::Expected, model.with({series.from_place}, std::to_string(number)));
      if (source && !assignment_->is_taken(Side::Expected, *source) &&
          assignment_->subjects().expected[*source].shape() == shape &&
          !std::binary_search(series.from_numbers.begin(), series.from_numbers.end(), number)) {
        siblings.push_back(*source);
      }
    }
    std::sort(siblings.begin(), siblings.end());
    return siblings;
  }

  Assignment* assignment_;
  std::vector<Series> series_;
  std::map<std::size_t, const Link*> link_to_;
};

}  // namespace

void assign_by_progressions(std::span<const Link* const> links, Assignment& assignment) {
  const std::size_t before = assignment.families().size();
  ProgressionVote(links, assignment).run();
  // Keras counts each kind of layer apart, so its norms have a step of their own.
  if (assignment.families().size() > before) {
    ProgressionVote(links, assignment).run();
  }
}

}  // namespace tenspect::match
