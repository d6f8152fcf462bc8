#include "commands/match/assignment.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>
#include <utility>

namespace tenspect::match {
namespace {

/// Starts an alias that could otherwise be another tensor's name.
constexpr char kAliasMark = '\0';

/// Whether ports do this on purpose: a norm's offset of 1, or attention's `1 / sqrt(d)`.
bool is_customary(const Affine& line) {
  constexpr double kSmallestHead = 8;
  const double head = std::max(std::round(1 / (line.scale * line.scale)), kSmallestHead);
  return agree(line, {1, std::copysign(1, line.shift)}) ||
         (line.shift == 0 &&
          std::abs(line.scale * std::sqrt(head) - 1) < 1e-3 + line.scale_error * head);
}

/// A step that ports take is likelier to be forgotten than added, and any other to be a fault.
std::ptrdiff_t likely_steps(const Link& link, bool port_transposes) {
  std::ptrdiff_t steps = link.layout_ops == "x.t()" && !port_transposes
                             ? -1
                             : std::count(link.layout_ops.begin(), link.layout_ops.end(), '(');
  for (const Affine& line : link.lines) {
    if (!agree(line, {})) {
      steps += is_customary(line) ? 1 : -1;
    }
  }
  return steps;
}

/// The link whose ops at least half of `links` share, or null. Of two halves, the likelier wins.
const Link* usual_link(const std::vector<const Link*>& links, bool port_transposes) {
  // If half agree, one of them is among any 16 but for a chance of 1 in 65,536.
  constexpr std::size_t kMostTried = 16;
  const Link* best = nullptr;
  std::tuple<std::ptrdiff_t, std::ptrdiff_t, std::ptrdiff_t> best_merit;
  const std::size_t step = (links.size() + kMostTried - 1) / kMostTried;
  for (std::size_t i = 0; i < links.size(); i += step) {
    const Link& link = *links[i];
    const std::tuple merit(
        std::count_if(links.begin(), links.end(),
                      [&](const Link* other) { return have_same_ops(link, *other); }),
        std::count_if(links.begin(), links.end(),
                      [&](const Link* other) { return link.ops == other->ops; }),
        likely_steps(link, port_transposes));
    if (best == nullptr || merit > best_merit) {
      best = &link;
      best_merit = merit;
    }
  }
  return 2 * std::get<0>(best_merit) >= std::ssize(links) ? best : nullptr;
}

}  // namespace

bool have_same_ops(const Link& first, const Link& second) {
  return first.layout_ops == second.layout_ops &&
         std::equal(first.lines.begin(), first.lines.end(), second.lines.begin(),
                    second.lines.end(), agree);
}

Assignment::Assignment(const Subjects& subjects) : subjects_(&subjects) {
  for (const Side side : {Side::Expected, Side::Actual}) {
    Names& names = side == Side::Expected ? expected_ : actual_;
    for (const Subject& subject : subjects.of(side)) {
      names.positions.emplace(subject.name(), names.names.size());
      names.names.emplace_back(subject.name());
    }
    names.is_taken.resize(names.names.size());
  }
  number_first_layers();
  renumber_layers();
}

void Assignment::add_alias(std::size_t tensor, std::string alias) {
  actual_.names[tensor] = NumberedName(alias);
  actual_.positions.emplace(aliases_.emplace_back(std::move(alias)), tensor);
}

void Assignment::renumber_layers() {
  const auto layers_of = [](const Names& side) {
    std::set<std::int64_t> layers;
    for (const NumberedName& name : side.names) {
      layers.insert(name.layer());
    }
    layers.erase(-1);
    return std::vector(layers.begin(), layers.end());
  };
  const std::vector<std::int64_t> from = layers_of(expected_);
  const std::vector<std::int64_t> to = layers_of(actual_);
  // Numbers that tensors do not share may be mere labels.
  if (from == to || from.size() != to.size() || to.size() < 2 ||
      actual_.names.size() < 2 * to.size()) {
    return;
  }
  for (std::size_t tensor = 0; tensor < actual_.names.size(); ++tensor) {
    if (const NumberedName& name = actual_.names[tensor]; name.layer() >= 0) {
      const auto place = std::ranges::lower_bound(to, name.layer()) - to.begin();
      add_alias(tensor,
                kAliasMark + name.with({0}, std::to_string(from[static_cast<std::size_t>(place)])));
    }
  }
}

void Assignment::number_first_layers() {
  for (const Subject& subject : subjects_->actual) {
    const std::string& second = subject.name();
    for (std::size_t at = second.find("_1"); at != std::string::npos;
         at = second.find("_1", at + 1)) {
      const auto first = find(Side::Actual, std::string(second).erase(at, 2));
      std::string alias = std::string(second).replace(at, 2, "_0");
      if (first && !find(Side::Actual, alias)) {
        add_alias(*first, std::move(alias));
      }
    }
  }
}

void Assignment::learn_habits(std::span<const Link* const> firm) {
  port_transposes_ = std::count_if(firm.begin(), firm.end(), [](const Link* link) {
                       return link->ops.find(".t()") != std::string::npos ||
                              link->ops.find(".permute(") != std::string::npos;
                     }) > 1;
}

std::optional<std::size_t> Assignment::find(Side side, std::string_view name) const {
  const auto found = of(side).positions.find(name);
  return found == of(side).positions.end() ? std::nullopt : std::optional(found->second);
}

bool Assignment::has_taken_source(const std::vector<std::size_t>& from) const {
  return std::any_of(from.begin(), from.end(),
                     [&](std::size_t source) { return is_taken(Side::Expected, source); });
}

std::vector<std::size_t> Assignment::untaken(Side side) const {
  std::vector<std::size_t> left;
  for (std::size_t tensor = 0; tensor < of(side).is_taken.size(); ++tensor) {
    if (!is_taken(side, tensor)) {
      left.push_back(tensor);
    }
  }
  return left;
}

void Assignment::add(Family family, std::span<const Link* const> strays) {
  using Shapes = std::vector<Shape>;
  const auto shapes_of = [&](const std::vector<std::size_t>& from) {
    Shapes shapes;
    for (const std::size_t source : from) {
      shapes.push_back(subjects_->expected[source].shape());
    }
    return shapes;
  };
  // Ops name extents, so only tensors of one shape can be held to the same.
  std::map<Shapes, std::vector<const Link*>> voters;
  for (const Member& member : family.members) {
    if (member.link != nullptr) {
      voters[shapes_of(member.from)].push_back(member.link);
    }
  }
  std::map<Shapes, std::vector<const Link*>> stray_voters;
  for (const Link* link : strays) {
    stray_voters[shapes_of(link->from)].push_back(link);
  }
  voters.merge(stray_voters);
  std::map<Shapes, const Link*> usual;
  for (const auto& [shapes, links] : voters) {
    usual.emplace(shapes, usual_link(links, port_transposes_));
  }
  for (Member& member : family.members) {
    const auto found = usual.find(shapes_of(member.from));
    const Link* const model =
        found != usual.end() && found->second != nullptr ? found->second : member.link;
    if ((model == nullptr && member.from.size() > 1) ||
        (member.to.starts_with(kAliasMark) && !find(Side::Actual, member.to))) {
      member.from.clear();
      continue;
    }
    member.ops = model == nullptr ? "" : model->ops;
    for (const std::size_t source : member.from) {
      expected_.is_taken[source] = true;
    }
    if (const std::optional<std::size_t> target = find(Side::Actual, member.to)) {
      actual_.is_taken[*target] = true;
      if (member.to != name(Side::Actual, *target)) {  // No pattern gives the name behind an alias.
        member.to = name(Side::Actual, *target);
        family.pattern.reset();
      }
    }
  }
  std::erase_if(family.members, [](const Member& member) { return member.from.empty(); });
  if (!family.members.empty()) {
    families_.push_back(std::move(family));
  }
}

void Assignment::add(const Link& link, Certainty certainty) {
  add({{{link.from, name(Side::Actual, link.to), &link, {}, certainty}}});
}

void assign_by_source_families(std::span<const Link* const> links, Assignment& assignment) {
  const Subjects& subjects = assignment.subjects();
  std::map<std::int64_t, int> matrices_in_layer;
  for (const Subject& subject : subjects.expected) {
    matrices_in_layer[subject.layer()] += subject.shape().size() > 1 ? 1 : 0;
  }
  std::map<std::size_t, int> links_from;
  std::map<std::size_t, int> links_to;
  for (const Link* link : links) {
    ++links_from[link->from.front()];
    ++links_to[link->to];
  }
  std::map<std::vector<std::string>, Family> families;
  for (const Link* link : links) {
    const std::size_t lead = link->from.front();
    // A number that no other matrix has counts tensors, which then need not be alike.
    if (link->bond != Bond::Weak && links_from[lead] == 1 && links_to[link->to] == 1 &&
        matrices_in_layer[subjects.expected[lead].layer()] > 1 &&
        !assignment.has_taken_source(link->from) && !assignment.is_taken(Side::Actual, link->to)) {
      std::vector<std::string> names;
      for (const std::size_t source : link->from) {
        names.push_back(assignment.numbered(Side::Expected, source).family());
      }
      families[names].members.push_back(
          {link->from, assignment.name(Side::Actual, link->to), link});
    }
  }
  for (auto& [names, family] : families) {
    if (family.members.size() > 1) {
      assignment.add(std::move(family));
    }
  }
}

void assign_singly(std::span<const Link* const> links, Assignment& assignment) {
  std::vector<std::pair<double, const Link*>> open;
  std::map<std::size_t, int> links_to_target;
  std::map<std::pair<std::size_t, std::string_view>, int> links_from_source;
  for (const Link* link : links) {
    if (!assignment.is_taken(Side::Actual, link->to)) {
      open.emplace_back(likeness(assignment.name(Side::Expected, link->from.front()),
                                 assignment.name(Side::Actual, link->to)),
                        link);
      if (!assignment.has_taken_source(link->from)) {
        ++links_to_target[link->to];
        ++links_from_source[{link->from.front(), link->layout_ops}];
      }
    }
  }
  std::stable_sort(open.begin(), open.end(),
                   [](const auto& left, const auto& right) { return left.first > right.first; });
  // A tensor may be sliced or copied, but only after each has had the chance of its own partner.
  for (const bool may_share : {false, true}) {
    for (const auto& [score, link] : open) {
      const bool is_shared = assignment.has_taken_source(link->from);
      const bool is_slice = assignment.subjects().actual[link->to].count() <
                            assignment.subjects().expected[link->from.front()].count();
      if (!assignment.is_taken(Side::Actual, link->to) &&
          (!is_shared || (may_share && (link->bond == Bond::Firm || is_slice)))) {
        const bool has_rival = links_to_target[link->to] > 1 &&
                               (link->bond == Bond::Weak ||
                                links_from_source[{link->from.front(), link->layout_ops}] > 1);
        const bool has_choice =
            has_rival || (link->bond == Bond::Weak &&
                          links_from_source[{link->from.front(), link->layout_ops}] > 1);
        assignment.add(*link, has_choice && score < 1 ? Certainty::Ambiguous : Certainty::Settled);
      }
    }
  }
}

}  // namespace tenspect::match
