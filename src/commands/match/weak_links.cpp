#include "commands/match/weak_links.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <list>
#include <string>
#include <string_view>
#include <utility>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "commands/match/spelling.hpp"
#include "layout/scalar_text.hpp"
#include "layout/shape.hpp"
#include "tenspect/statistics.hpp"

namespace tenspect::match {
namespace {

/// More equal tensors in one layer than this are paired in order.
constexpr std::size_t kMostWeakCandidates = 16;

/// With its last separator.
std::string_view module_of(std::string_view name) {
  return name.substr(0, name.find_last_of("./") + 1);
}

bool are_close(const Subject& from, double expected, const Subject& to, double actual) {
  // A block's largest value is kept to within a step of four bits.
  const double coarse = from.is_quantised() || to.is_quantised() ? std::abs(expected) / 8 : 0;
  return Line{}.leads({expected, from.slack_at(expected) + coarse}, {actual, to.slack_at(actual)});
}

}  // namespace

const WeakLinks::Range& WeakLinks::range_of(Side side, std::size_t tensor) {
  const auto [entry, is_new] = ranges_.try_emplace({side, tensor});
  if (is_new) {
    const Subject& subject = assignment_->subjects().of(side)[tensor];
    const Statistics figures = in_context(subject.tensor().provenance().file, subject.name(),
                                          [&] { return statistics(subject.tensor()); });
    const FiniteSummary finite = figures.finite.value_or(FiniteSummary{});
    entry->second = {to_double(finite.min), to_double(finite.max),
                     figures.nan_count + figures.infinity_count};
  }
  return entry->second;
}

double WeakLinks::first_value(Side side, std::size_t tensor) {
  const auto [entry, is_new] = first_values_.try_emplace({side, tensor});
  if (is_new) {
    entry->second = Probe(assignment_->subjects().of(side)[tensor]).at(0).value;
  }
  return entry->second;
}

bool WeakLinks::have_same_range(std::size_t from, std::size_t to) {
  const Subject& source = assignment_->subjects().expected[from];
  const Subject& target = assignment_->subjects().actual[to];
  if (!are_close(source, first_value(Side::Expected, from), target,
                 first_value(Side::Actual, to))) {
    return false;
  }
  const Range& expected = range_of(Side::Expected, from);
  const Range& actual = range_of(Side::Actual, to);
  return expected.non_finite == actual.non_finite &&
         are_close(source, expected.min, target, actual.min) &&
         are_close(source, expected.max, target, actual.max);
}

bool WeakLinks::are_one_constant(std::size_t from, std::size_t to) {
  if (!have_same_range(from, to)) {
    return false;
  }
  const Range& range = range_of(Side::Expected, from);
  return range.min == range.max && range.non_finite == 0;
}

std::optional<Link> WeakLinks::equal(std::size_t from, std::size_t to) {
  const Subjects& subjects = assignment_->subjects();
  const std::int64_t count = subjects.expected[from].count();
  if (count != subjects.actual[to].count() || !have_same_range(from, to)) {
    return std::nullopt;
  }
  if (are_one_constant(from, to)) {
    // Any layout would do, so the shapes must suggest one: the same axes, or a matrix transposed.
    const Shape source = without_unit_axes(subjects.expected[from].shape());
    const Shape target = without_unit_axes(subjects.actual[to].shape());
    const bool is_transposed =
        source != target && source.size() == 2 && target == Shape{source[1], source[0]};
    const Embedding embedding{
        0, is_transposed ? std::vector<Digit>{{source[1], 1, source[0]}, {source[0], source[1], 1}}
                         : std::vector<Digit>{{count, 1, 1}}};
    const std::string ops = spell_join({{0, subjects.expected[from].shape(), embedding}},
                                       subjects.actual[to].shape(), 0)
                                .value_or("");
    return Link{{from}, to, ops, ops, {Affine{}}, Bond::Weak};
  }
  std::optional<Link> link = link_between(subjects, from, to);
  if (!link || link->bond == Bond::Near) {
    return std::nullopt;
  }
  link->bond = Bond::Weak;
  return link;
}

void WeakLinks::add_joined(const Link& weight, std::size_t source,
                           const std::vector<std::size_t>& targets, std::vector<Link>& links) {
  const std::string& name = assignment_->name(Side::Expected, source);
  std::vector<std::size_t> from;
  std::int64_t count = 0;
  for (const std::size_t part : weight.from) {
    const std::string_view module = module_of(assignment_->name(Side::Expected, part));
    const auto sibling = assignment_->find(
        Side::Expected, std::string(module) + name.substr(module_of(name).size()));
    if (!sibling || assignment_->subjects().expected[*sibling].shape().size() != 1) {
      return;
    }
    from.push_back(*sibling);
    count += assignment_->subjects().expected[*sibling].count();
  }
  for (const std::size_t target : targets) {
    if (assignment_->subjects().actual[target].shape() == Shape{count} &&
        std::all_of(from.begin(), from.end(),
                    [&](std::size_t part) { return are_one_constant(part, target); })) {
      links.push_back({from, target, "torch.cat(x)", "torch.cat(x)",
                       std::vector<Affine>(from.size()), Bond::Weak});
    }
  }
}

void WeakLinks::add_split(std::size_t source, const std::vector<std::vector<std::size_t>>& targets,
                          std::vector<Link>& links) {
  const Subjects& subjects = assignment_->subjects();
  std::vector<Link> slices;
  std::int64_t start = 0;
  for (const std::vector<std::size_t>& module : targets) {
    const auto target = std::find_if(module.begin(), module.end(), [&](std::size_t to) {
      return subjects.actual[to].shape().size() == 1 && are_one_constant(source, to);
    });
    if (target == module.end()) {
      return;
    }
    const std::string ops =
        fmt::format("x[{}:{}]", start, start + subjects.actual[*target].count());
    slices.push_back({{source}, *target, ops, ops, {Affine{}}, Bond::Weak});
    start += subjects.actual[*target].count();
  }
  if (subjects.expected[source].shape() == Shape{start}) {
    links.insert(links.end(), slices.begin(), slices.end());
  }
}

std::vector<Link> WeakLinks::beside(std::span<const Link* const> firm) {
  std::map<std::string_view, std::vector<const Link*>> links_by_module;
  for (const Link* link : firm) {
    links_by_module[module_of(assignment_->name(Side::Expected, link->from.front()))].push_back(
        link);
  }
  std::map<std::string_view, std::vector<std::size_t>> targets_by_module;
  for (const std::size_t target : assignment_->untaken(Side::Actual)) {
    std::vector<std::size_t>& targets =
        targets_by_module[module_of(assignment_->name(Side::Actual, target))];
    if (targets.size() < kMostWeakCandidates) {
      targets.push_back(target);
    }
  }
  std::vector<Link> links;
  for (const std::size_t source : assignment_->untaken(Side::Expected)) {
    const std::string_view module = module_of(assignment_->name(Side::Expected, source));
    const std::vector<const Link*>& weights = links_by_module[module];
    if (module.empty() || weights.empty() || weights.size() > kMostWeakCandidates) {
      continue;
    }
    std::vector<std::vector<std::size_t>> targets;
    for (const Link* weight : weights) {
      if (weight->from.front() == weights.front()->from.front()) {
        targets.push_back(
            targets_by_module[module_of(assignment_->name(Side::Actual, weight->to))]);
      }
    }
    if (weights.front()->from.size() > 1) {
      add_joined(*weights.front(), source, targets.front(), links);
    } else if (targets.size() > 1) {
      add_split(source, targets, links);
    }
    for (const std::size_t target : targets.front()) {
      if (std::optional<Link> link = equal(source, target)) {
        links.push_back(*std::move(link));
      }
    }
  }
  return links;
}

std::vector<Link> WeakLinks::within_layers(std::span<const Link* const> firm) {
  const Subjects& subjects = assignment_->subjects();
  std::map<std::int64_t, std::vector<std::int64_t>> went_to;
  for (const Link* link : firm) {
    went_to[subjects.expected[link->from.front()].layer()].push_back(
        subjects.actual[link->to].layer());
  }
  std::map<std::int64_t, std::int64_t> partner_layers;
  for (auto& [layer, layers] : went_to) {
    std::sort(layers.begin(), layers.end());
    const std::int64_t median = layers[layers.size() / 2];
    if (layers.size() > 1 &&
        2 * std::count(layers.begin(), layers.end(), median) > std::ssize(layers)) {
      partner_layers.emplace(layer, median);
    }
  }
  std::map<std::pair<std::int64_t, std::int64_t>, std::vector<std::size_t>> targets;
  for (const std::size_t target : assignment_->untaken(Side::Actual)) {
    targets[{subjects.actual[target].layer(), subjects.actual[target].count()}].push_back(target);
  }
  std::vector<Link> links;
  for (const std::size_t source : assignment_->untaken(Side::Expected)) {
    std::vector<std::size_t> candidates;
    const std::int64_t own = subjects.expected[source].layer();
    const std::vector<std::size_t>& layer = targets[{
        partner_layers.try_emplace(own, own).first->second, subjects.expected[source].count()}];
    if (const auto namesake = assignment_->find(Side::Actual, subjects.expected[source].name());
        namesake && !assignment_->is_taken(Side::Actual, *namesake)) {
      candidates = {*namesake};
    } else if (layer.size() <= kMostWeakCandidates) {
      candidates = layer;
    }
    for (const std::size_t target : candidates) {
      if (std::optional<Link> link = equal(source, target)) {
        links.push_back(*std::move(link));
      }
    }
  }
  return links;
}

std::vector<Link> WeakLinks::offset_gains() {
  const Subjects& subjects = assignment_->subjects();
  const auto is_gain_of = [&](Side side, std::size_t tensor, double value) {
    const std::string name = lower_case(assignment_->name(side, tensor));
    return name.find("norm") != std::string::npos && name.find("bias") == std::string::npos &&
           first_value(side, tensor) == value && range_of(side, tensor).min == value &&
           range_of(side, tensor).max == value;
  };
  std::map<std::pair<std::int64_t, Shape>, std::vector<std::size_t>> targets;
  for (const std::size_t to : assignment_->untaken(Side::Actual)) {
    std::vector<std::size_t>& layer =
        targets[{subjects.actual[to].layer(), subjects.actual[to].shape()}];
    if (layer.size() < kMostWeakCandidates && is_gain_of(Side::Actual, to, 1)) {
      layer.push_back(to);
    }
  }
  std::vector<Link> links;
  for (const std::size_t from : assignment_->untaken(Side::Expected)) {
    const Subject& source = subjects.expected[from];
    for (const std::size_t to : targets[{source.layer(), source.shape()}]) {
      if (is_gain_of(Side::Expected, from, 0)) {
        const Affine line{1, 1};
        links.push_back({{from},
                         to,
                         "x" + spell_arithmetic(line, source.tensor().dtype(),
                                                subjects.actual[to].tensor().dtype()),
                         "",
                         {line},
                         Bond::Weak});
      }
    }
  }
  return links;
}

std::vector<Link> WeakLinks::stacked() {
  const Subjects& subjects = assignment_->subjects();
  std::map<std::pair<std::string, Shape>, std::vector<std::size_t>> families;
  for (const std::size_t from : assignment_->untaken(Side::Expected)) {
    families[{assignment_->numbered(Side::Expected, from).family(),
              subjects.expected[from].shape()}]
        .push_back(from);
  }
  std::map<Shape, std::vector<std::size_t>> targets;
  for (const std::size_t to : assignment_->untaken(Side::Actual)) {
    if (auto& alike = targets[subjects.actual[to].shape()]; alike.size() < kMostWeakCandidates) {
      alike.push_back(to);
    }
  }
  std::vector<Link> links;
  for (const auto& [family, from] : families) {
    Shape shape = family.second;
    shape.insert(shape.begin(), std::ssize(from));
    for (const std::size_t to : targets[shape]) {
      if (from.size() > 1 && std::all_of(from.begin(), from.end(), [&](std::size_t part) {
            return are_one_constant(part, to);
          })) {
        links.push_back({from, to, "torch.stack(x)", "torch.stack(x)",
                         std::vector<Affine>(from.size()), Bond::Weak});
      }
    }
  }
  return links;
}

std::vector<Link> WeakLinks::in_order() {
  const Subjects& subjects = assignment_->subjects();
  std::map<std::int64_t, std::list<std::size_t>> targets;
  for (const std::size_t target : assignment_->untaken(Side::Actual)) {
    targets[subjects.actual[target].count()].push_back(target);
  }
  std::vector<Link> links;
  for (const std::size_t source : assignment_->untaken(Side::Expected)) {
    std::list<std::size_t>& open = targets[subjects.expected[source].count()];
    // Comparing first values is cheap, and this keeps the search linear.
    constexpr int kMostLookedAt = 1024;
    int found = 0;
    int looked_at = 0;
    for (auto target = open.begin(); target != open.end() && found < 2 && looked_at < kMostLookedAt;
         ++looked_at) {
      std::optional<Link> link = equal(source, *target);
      target = link && found == 0 ? open.erase(target) : std::next(target);
      if (link) {
        ++found;
        links.push_back(*std::move(link));
      }
    }
  }
  return links;
}

}  // namespace tenspect::match
