#include "commands/match/match.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <utility>

#include "base/limits.hpp"
#include "base/names.hpp"
#include "base/wide.hpp"
#include "commands/map/apply_map.hpp"
#include "commands/match/assignment.hpp"
#include "commands/match/weak_links.hpp"
#include "tensor/passes/reading.hpp"

namespace tenspect {
namespace match {
namespace {

using Links = std::vector<const Link*>;

std::vector<Subject> subjects_of(const NamedTensors& tensors, const DiffOptions& options) {
  std::vector<const NamedTensors::Entry*> entries;
  for (const NamedTensors::Entry& entry : tensors) {
    if (entry.tensor.element_count() > 0 && entry.tensor.unreadable_reason().empty()) {
      entries.push_back(&entry);
    }
  }
  std::sort(entries.begin(), entries.end(),
            [](const auto* left, const auto* right) { return natural_less(left->id, right->id); });
  std::vector<Subject> subjects;
  subjects.reserve(entries.size());
  for (const NamedTensors::Entry* entry : entries) {
    subjects.emplace_back(entry->id, entry->tensor, options);
  }
  return subjects;
}

/// Probes jump about, a round trip each, and every remote value is then fetched to be compared. So
/// a side that the cache's temporary file can keep is fetched whole. Of a larger one, only the
/// starts of its tensors are sure to be probed.
ReadPlan plan_probes(const Subjects& subjects) {
  constexpr double kMostKeptBytes = 4 * kGiB;
  ReadPlan plan;
  for (const std::vector<Subject>* side : {&subjects.expected, &subjects.actual}) {
    double side_bytes = 0;
    for (const Subject& subject : *side) {
      side_bytes += static_cast<double>(subject.tensor().size_bytes());
    }
    for (const Subject& subject : *side) {
      const Tensor& tensor = subject.tensor();
      side_bytes <= kMostKeptBytes
          ? prefetch(tensor, plan)
          : prefetch_box(tensor, row_major_tiling(tensor.shape(), 4 * kKiB)[0], plan);
    }
  }
  return plan;
}

/// Decides which links become rules, the strongest first.
class Matcher {
 public:
  explicit Matcher(const Subjects& subjects) : subjects_(&subjects), assignment_(subjects) {}

  const Assignment& run() {
    Links near;
    std::vector<Link> found = find_links(*subjects_);
    for (Link& link : find_reordering_links(*subjects_, found)) {
      found.push_back(std::move(link));
    }
    for (const Link* link : keep(std::move(found))) {
      (link->bond == Bond::Firm ? firm_ : near).push_back(link);
    }
    assignment_.learn_habits(firm_);
    assign(in_layer_order(without_exchanged_names(firm_)));
    // Two unrelated models have the same ones and zeros, so those need other tensors to vouch for
    // them.
    if (has_taken_much(Side::Expected) || has_taken_much(Side::Actual) || !has_varied_source()) {
      WeakLinks weak(assignment_);
      assign(keep(weak.beside(firm_)));
      assign(keep(weak.within_layers(firm_)));
      assign(keep(weak.offset_gains()));
      assign_singly(keep(weak.in_order()), assignment_);
      assign_singly(keep(weak.stacked()), assignment_);
      std::erase_if(near, [&](const Link* link) {
        return assignment_.has_taken_source(link->from) ||
               assignment_.is_taken(Side::Actual, link->to);
      });
      assign(near);
      assign_last_of_their_size();
    }
    return assignment_;
  }

  /// The firm links that no family follows, by their sources.
  [[nodiscard]] std::unordered_map<std::string, FoundElsewhere> strays() const {
    std::set<const Link*> followed;
    for (const Family& family : assignment_.families()) {
      for (const Member& member : family.members) {
        if (member.link != nullptr && member.link->ops == member.ops) {
          followed.insert(member.link);
        }
      }
    }
    std::unordered_map<std::string, FoundElsewhere> found;
    for (const Link* link : firm_) {
      for (const std::size_t source :
           followed.contains(link) ? std::vector<std::size_t>{} : link->from) {
        const auto place =
            std::find(link->from.begin(), link->from.end(), source) - link->from.begin();
        found.try_emplace(
            subjects_->expected[source].name(),
            FoundElsewhere{subjects_->actual[link->to].name(), link->ops,
                           link->from.size() > 1 ? std::optional(static_cast<std::size_t>(place))
                                                 : std::nullopt});
      }
    }
    return found;
  }

 private:
  Links keep(std::vector<Link> links) {
    Links kept;
    for (Link& link : links) {
      kept.push_back(&links_.emplace_back(std::move(link)));
    }
    return kept;
  }

  void assign(const Links& links) {
    assign_by_patterns(links, assignment_);
    assign_by_progressions(links, assignment_);
    assign_by_source_families(links, assignment_);
    assign_singly(links, assignment_);
  }

  /// A twentieth of the elements is more than the tables that any two models share, such as
  /// position ids.
  [[nodiscard]] bool has_taken_much(Side side) const {
    Wide taken = 0;
    Wide total = 0;
    for (std::size_t tensor = 0; tensor < subjects_->of(side).size(); ++tensor) {
      const auto count = static_cast<Wide>(subjects_->of(side)[tensor].count());
      taken += assignment_.is_taken(side, tensor) ? count : 0;
      total += count;
    }
    return 20 * taken > total;
  }

  [[nodiscard]] bool has_varied_source() const {
    return std::any_of(subjects_->expected.begin(), subjects_->expected.end(),
                       [](const Subject& subject) {
                         Probe probe(subject);
                         const Corner corner = corner_at(probe, 0);
                         const std::optional<Relation> to_itself =
                             relate({&probe, &corner}, {&probe, &corner}, 0, Side::Expected);
                         return to_itself && to_itself->bond == Bond::Firm;
                       });
  }

  /// Where most tensors keep their names, one that lies under another's name is out of place.
  [[nodiscard]] Links without_exchanged_names(Links links) const {
    const auto keeps_name = [&](const Link* link) {
      return subjects_->expected[link->from.front()].name() == subjects_->actual[link->to].name();
    };
    std::set<std::size_t> targets;
    for (const Link* link : links) {
      targets.insert(link->to);
    }
    if (2 * std::count_if(links.begin(), links.end(), keeps_name) >= std::ssize(targets)) {
      std::erase_if(links, [&](const Link* link) {
        return link->from.size() == 1 && !keeps_name(link) &&
               assignment_.find(Side::Actual, subjects_->expected[link->from.front()].name()) &&
               assignment_.find(Side::Expected, subjects_->actual[link->to].name());
      });
    }
    return links;
  }

  /// A tensor that stacks a whole family holds it in order, whatever order it was found in.
  Links in_layer_order(Links links) {
    std::map<std::string, std::size_t> family_sizes;
    for (std::size_t source = 0; source < subjects_->expected.size(); ++source) {
      ++family_sizes[assignment_.numbered(Side::Expected, source).family()];
    }
    for (const Link*& link : links) {
      const std::string family = assignment_.numbered(Side::Expected, link->from.front()).family();
      const auto is_alike = [&](std::size_t source) {
        return assignment_.numbered(Side::Expected, source).family() == family &&
               subjects_->expected[source].shape() ==
                   subjects_->expected[link->from.front()].shape();
      };
      if (!std::is_sorted(link->from.begin(), link->from.end()) &&
          link->from.size() == family_sizes[family] &&
          std::all_of(link->from.begin(), link->from.end(), is_alike)) {
        Link& ordered = links_.emplace_back(*link);
        std::sort(ordered.from.begin(), ordered.from.end());
        link = &ordered;
      }
    }
    return links;
  }

  /// A tensor that is left takes the only one left of its size, to be told how that differs. If
  /// none is left, it may share the partner of an equal tensor.
  void assign_last_of_their_size() {
    std::map<std::int64_t, std::pair<std::vector<std::size_t>, std::vector<std::size_t>>> left;
    for (const std::size_t source : assignment_.untaken(Side::Expected)) {
      left[subjects_->expected[source].count()].first.push_back(source);
    }
    std::map<std::optional<std::size_t>, std::int64_t> largest_left_by_role;
    for (const std::size_t target : assignment_.untaken(Side::Actual)) {
      left[subjects_->actual[target].count()].second.push_back(target);
      if (const auto role = role_of(subjects_->actual[target].name())) {
        largest_left_by_role[role] =
            std::max(largest_left_by_role[role], subjects_->actual[target].count());
      }
    }
    for (const Link* link : firm_) {
      const std::size_t source = link->from.front();
      const std::int64_t count = subjects_->expected[source].count();
      const std::int64_t padded = subjects_->actual[link->to].count();
      if (link->from.size() == 1 && !assignment_.is_taken(Side::Expected, source) &&
          count <= padded && left[count].second.empty() && left[padded].second.empty() &&
          largest_left_by_role[role_of(subjects_->expected[source].name())] < count) {
        assignment_.add(*link, Certainty::Tied);
      }
    }
    for (const auto& [count, sides] : left) {
      const auto& [sources, targets] = sides;
      if (sources.size() == 1 && targets.size() == 1 && count >= kCheckedValues &&
          !assignment_.find(Side::Actual, subjects_->expected[sources.front()].name())) {
        assignment_.add({{{sources, subjects_->actual[targets.front()].name()}}});
      }
    }
  }

  const Subjects* subjects_;
  /// A deque keeps their addresses.
  std::deque<Link> links_;
  Links firm_;
  Assignment assignment_;
};

/// Writes each family as one rule if that rule names its members and nothing else, and otherwise as
/// a rule for each member.
class MapWriter {
 public:
  MapWriter(const Assignment& assignment, std::vector<std::string> names)
      : assignment_(&assignment), names_(std::move(names)) {
    for (const Family& family : assignment.families()) {
      families_.push_back(
          {&family, family.pattern && std::all_of(family.members.begin(), family.members.end(),
                                                  [&](const Member& member) {
                                                    return member.ops == family.members.front().ops;
                                                  })});
    }
    std::stable_sort(families_.begin(), families_.end(), [](const Entry& left, const Entry& right) {
      return left.family->members.front().from < right.family->members.front().from;
    });
  }

  void write(Matching& matching) {
    for (bool is_exact = false; !is_exact;) {
      list_rules(matching);
      is_exact = unfold_inexact(matching.map);
    }
  }

 private:
  struct Entry {
    const Family* family;
    bool is_folded;
  };

  void list_rules(Matching& matching) {
    matching.map.rules.clear();
    matching.is_tie.clear();
    owners_.clear();
    for (Entry& entry : families_) {
      for (const Member& member : entry.family->members) {
        MapRule rule =
            entry.is_folded ? *entry.family->pattern : MapRule{{}, NamePattern::escape(member.to)};
        for (const std::size_t source :
             entry.is_folded ? std::vector<std::size_t>{} : member.from) {
          rule.from.push_back(NamePattern::escape(assignment_->name(Side::Expected, source)));
        }
        rule.ops = member.ops;
        matching.map.rules.push_back(std::move(rule));
        matching.is_tie.push_back(member.certainty == Certainty::Tied);
        owners_.push_back(&entry);
        if (entry.is_folded) {
          break;
        }
      }
    }
  }

  /// Whether there was none.
  bool unfold_inexact(const TensorMap& map) {
    std::vector<std::size_t> counts(map.rules.size());
    try {
      for (const RuleUse& use : uses_of(map, names_)) {
        // A tensor with no values to search by goes with its family.
        if (use.rule && assignment_->find(Side::Expected, names_[use.from.front()])) {
          ++counts[*use.rule];
        }
      }
    } catch (const Error&) {  // A pattern names part of a list.
      std::transform(map.rules.begin(), map.rules.end(), owners_.begin(), counts.begin(),
                     [](const MapRule& rule, const Entry* owner) {
                       return rule.takes_list() ? 0 : owner->family->members.size();
                     });
    }
    bool is_exact = true;
    for (std::size_t rule = 0; rule < counts.size(); ++rule) {
      if (owners_[rule]->is_folded && counts[rule] != owners_[rule]->family->members.size()) {
        owners_[rule]->is_folded = false;
        is_exact = false;
      }
    }
    return is_exact;
  }

  const Assignment* assignment_;
  std::vector<std::string> names_;
  std::vector<Entry> families_;
  /// For each rule.
  std::vector<Entry*> owners_;
};

}  // namespace
}  // namespace match

Matching find_matching(const NamedTensors& expected, const NamedTensors& actual,
                       const DiffOptions& options) {
  const match::Subjects subjects{match::subjects_of(expected, options),
                                 match::subjects_of(actual, options)};
  const ReadPlan reads = match::plan_probes(subjects);
  match::Matcher matcher(subjects);
  const match::Assignment& assignment = matcher.run();
  Matching matching;
  match::MapWriter(assignment, expected.ids()).write(matching);
  matching.strays = matcher.strays();
  for (const match::Family& family : assignment.families()) {
    for (const match::Member& member : family.members) {
      for (const std::size_t source : member.from) {
        if (member.certainty != Certainty::Settled) {
          matching.certainties.emplace(subjects.expected[source].name(), member.certainty);
        }
      }
    }
  }
  return matching;
}

}  // namespace tenspect
