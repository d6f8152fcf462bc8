#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "commands/map/name_pattern.hpp"
#include "commands/match/assignment.hpp"

namespace tenspect::match {
namespace {

using Places = std::vector<std::size_t>;

/// Each set of a name's indices that is not empty.
std::vector<Places> index_sets(const NumberedName& name) {
  std::vector<Places> sets{{}};
  for (const std::size_t place : name.indices()) {
    for (std::size_t i = sets.size(); i-- > 0;) {
      Places larger = sets[i];
      larger.push_back(place);
      sets.push_back(std::move(larger));
    }
  }
  sets.erase(sets.begin());
  return sets;
}

/// Each way to find the numbers at `places` of `from` again in `to`. A single number is also tried
/// where it differs, since all of a family's layers may be out of place.
std::vector<Places> places_in(const NumberedName& to, const NumberedName& from,
                              const Places& places) {
  constexpr std::size_t kMostWays = 16;
  std::vector<Places> ways{{}};
  for (const std::size_t place : places) {
    std::vector<Places> longer;
    for (const Places& way : ways) {
      for (std::size_t i = 0; i < to.numbers().size() && longer.size() < kMostWays; ++i) {
        if ((to.numbers()[i] == from.numbers()[place] || (places.size() == 1 && i == 0)) &&
            std::find(way.begin(), way.end(), i) == way.end()) {
          longer.emplace_back(way).push_back(i);
        }
      }
    }
    ways = std::move(longer);
  }
  return ways;
}

/// A rule's names, as some links suggest them.
struct Proposal {
  MapRule rule;
  /// The source whose numbers are the placeholders.
  std::size_t lead = 0;
  Places places;
  /// By their lead source.
  std::map<std::size_t, const Link*> supporters{};
  double name_likeness = 0;
  /// Whether its list has the order of `q, k, v` or `gate, up`, as far as the names tell.
  bool is_in_usual_order = true;
  /// The first tensor that suggested it.
  std::size_t first = 0;
};

class PatternVote {
 public:
  PatternVote(std::span<const Link* const> links, Assignment& assignment)
      : assignment_(&assignment) {
    for (std::size_t source = 0; source < assignment.subjects().expected.size(); ++source) {
      const NumberedName& name = assignment.numbered(Side::Expected, source);
      for (const Places& places : index_sets(name)) {
        members_[name.pattern(places)].push_back(source);
      }
    }
    for (const Side side : {Side::Expected, Side::Actual}) {
      for (std::size_t tensor = 0; tensor < assignment.subjects().of(side).size(); ++tensor) {
        ++family_sizes_[{side, assignment.numbered(side, tensor).skeleton()}];
      }
    }
    for (const Link* link : links) {
      linked_targets_.insert(link->to);
      for (const std::size_t source : link->from) {
        links_of_[source].push_back(link);
      }
      propose(*link);
      is_weak_ = link->bond == Bond::Weak;
    }
  }

  void run() {
    std::vector<const Proposal*> ranked;
    for (const auto& [names, proposal] : proposals_) {
      ranked.push_back(&proposal);
    }
    const auto merit = [&](const Proposal* proposal) {
      // Constants support every pattern alike, so their names count first.
      return std::tuple(is_weak_ && !proposal->supporters.empty() ? proposal->name_likeness : 0,
                        proposal->supporters.size(), proposal->rule.from.size(),
                        -std::ssize(proposal->places), proposal->is_in_usual_order,
                        proposal->name_likeness, -static_cast<std::int64_t>(proposal->first));
    };
    std::stable_sort(
        ranked.begin(), ranked.end(),
        [&](const Proposal* left, const Proposal* right) { return merit(left) > merit(right); });
    // A tensor may be sliced or copied, but only after each has had the chance of its own partner.
    for (const bool may_share : {false, true}) {
      for (const Proposal* proposal : ranked) {
        const bool is_open = std::none_of(
            proposal->supporters.begin(), proposal->supporters.end(), [&](const auto& supporter) {
              const Link& link = *supporter.second;
              return assignment_->is_taken(Side::Actual, link.to) ||
                     (assignment_->has_taken_source(link.from) && !(may_share && can_share(link)));
            });
        if (is_open) {
          consider(*proposal, may_share);
        }
      }
    }
  }

 private:
  [[nodiscard]] bool can_share(const Link& link) const {
    const Subjects& subjects = assignment_->subjects();
    return link.bond == Bond::Firm ||
           subjects.actual[link.to].count() < subjects.expected[link.from.front()].count();
  }

  [[nodiscard]] bool is_one_of_each_family(const std::vector<std::string>& patterns) const {
    return std::set(patterns.begin(), patterns.end()).size() == patterns.size() &&
           std::all_of(patterns.begin(), patterns.end(), [&](const std::string& pattern) {
             return members_.contains(pattern) && members_.at(pattern).size() > 1;
           });
  }

  void propose(const Link& link) {
    // Subjects are in natural order, so a list's lead does not depend on the list's own order.
    const auto lead = std::min_element(link.from.begin(), link.from.end());
    const NumberedName& from = assignment_->numbered(Side::Expected, *lead);
    const NumberedName& to = assignment_->numbered(Side::Actual, link.to);
    for (const Places& places : index_sets(from)) {
      if (members_.at(from.pattern(places)).size() < 2) {
        continue;
      }
      std::vector<std::string> sources;
      bool is_shared = true;
      for (const std::size_t source : link.from) {
        const NumberedName& name = assignment_->numbered(Side::Expected, source);
        sources.push_back(name.pattern(places));
        is_shared &= std::all_of(places.begin(), places.end(), [&](std::size_t place) {
          return place < name.numbers().size() && name.numbers()[place] == from.numbers()[place];
        });
      }
      // A join with a part from another layer suggests its rule too, but does not support it.
      if (!is_shared && !is_one_of_each_family(sources)) {
        continue;
      }
      for (const Places& way : places_in(to, from, places)) {
        const auto [entry, is_new] = proposals_.try_emplace({sources, to.pattern(way)});
        Proposal& proposal = entry->second;
        if (is_new) {
          proposal = {{sources, entry->first.second},
                      static_cast<std::size_t>(lead - link.from.begin()),
                      places};
          proposal.name_likeness = likeness(sources.front(), entry->first.second);
          proposal.is_in_usual_order = std::ranges::is_sorted(sources, {}, role_of);
          proposal.first = *lead;
        }
        if (is_shared && to.numbers()[way.front()] == from.numbers()[places.front()]) {
          proposal.supporters.emplace(*lead, &link);
        }
      }
    }
  }

  /// One member for each tensor that the lead's pattern names, if the rest of its list is there.
  [[nodiscard]] std::vector<Member> members_of(const Proposal& proposal) const {
    const std::vector<NamePattern> from(proposal.rule.from.begin(), proposal.rule.from.end());
    const NamePattern to(*proposal.rule.to);
    std::vector<Member> members;
    for (const std::size_t lead : members_.at(proposal.rule.from[proposal.lead])) {
      const Placeholders values =
          assignment_->numbered(Side::Expected, lead).values_at(proposal.places);
      const auto supporter = proposal.supporters.find(lead);
      Member member{{},
                    to.fill(values),
                    supporter == proposal.supporters.end() ? nullptr : supporter->second};
      for (const NamePattern& pattern : from) {
        if (const std::optional<std::size_t> source =
                assignment_->find(Side::Expected, pattern.fill(values))) {
          member.from.push_back(*source);
        }
      }
      if (member.from.size() == from.size()) {
        members.push_back(std::move(member));
      }
    }
    return members;
  }

  /// What the members that do not support a proposal say against it.
  struct Dissent {
    /// One for each member whose values were found elsewhere.
    std::vector<const Link*> strays;
    /// Whether ACTUAL has every name that the proposal gives.
    bool are_names_there = true;
    /// Whether each stray lies in another member's place.
    bool is_permutation = true;
    /// Whether each lies there or else in its own layer.
    bool is_nearby = true;
    /// Whether a member with no link would take a tensor that has one.
    bool is_encroaching = false;
  };

  [[nodiscard]] Dissent dissent_among(const std::vector<Member>& members,
                                      const Proposal& proposal) const {
    std::set<std::optional<std::size_t>> targets;
    for (const Member& member : members) {
      targets.insert(assignment_->find(Side::Actual, member.to));
    }
    Dissent dissent;
    for (const Member& member : members) {
      const std::optional<std::size_t> target = assignment_->find(Side::Actual, member.to);
      dissent.are_names_there &= target.has_value();
      const std::size_t lead = member.from[proposal.lead];
      const auto links = links_of_.find(lead);
      if (links == links_of_.end()) {
        dissent.is_encroaching |= target && linked_targets_.contains(*target);
      } else if (member.link == nullptr) {
        const auto in_place =
            std::find_if(links->second.begin(), links->second.end(),
                         [&](const Link* link) { return targets.contains(link->to); });
        const Link* const stray =
            in_place == links->second.end() ? links->second.front() : *in_place;
        dissent.strays.push_back(stray);
        dissent.is_permutation &= in_place != links->second.end();
        dissent.is_nearby &= in_place != links->second.end() ||
                             assignment_->numbered(Side::Actual, stray->to).layer() ==
                                 assignment_->subjects().expected[lead].layer();
      }
    }
    return dissent;
  }

  /// Whether the dissenters are faults, rather than a sign that names follow no such rule.
  [[nodiscard]] bool is_rule(const Proposal& proposal, const std::vector<Member>& members,
                             const Dissent& dissent) const {
    const std::size_t support = proposal.supporters.size();
    if (dissent.strays.empty()) {
      return support > 1 || (support == 1 && !dissent.is_encroaching);
    }
    // A `Sequential` skips numbers, which a port may close up.
    const auto number_of = [&](const Member& member) {
      return assignment_->numbered(Side::Expected, member.from[proposal.lead])
          .value(proposal.places.back());
    };
    const bool has_gaps =
        number_of(members.back()) - number_of(members.front()) >= std::ssize(members);
    if (support > dissent.strays.size()) {
      return dissent.are_names_there || !has_gaps;
    }
    // Names such as "t0" to "t99" count all the tensors, and only by chance agree with a layer's.
    const auto family_size = [&](Side side, std::size_t tensor) {
      return family_sizes_.at({side, assignment_->numbered(side, tensor).skeleton()});
    };
    if (!dissent.are_names_there ||
        family_size(Side::Actual, *assignment_->find(Side::Actual, members.front().to)) >=
            2 * family_size(Side::Expected, members.front().from[proposal.lead])) {
      return false;
    }
    // Where one family is the whole file, its numbers may be mere labels in any order.
    constexpr std::size_t kFewMembers = 4;
    const bool counts_layers = members.size() <= kFewMembers ||
                               2 * members.size() <= assignment_->subjects().expected.size();
    return (dissent.is_nearby && support == dissent.strays.size()) ||
           (dissent.is_permutation && counts_layers);
  }

  /// Whether another family could as well have these tensors: one of the same layer, not yet told
  /// apart by a rule of its own.
  [[nodiscard]] bool has_rival(const Link& link, std::size_t lead) const {
    const std::vector<const Link*>& links = links_of_.at(lead);
    const Subjects& subjects = assignment_->subjects();
    return assignment_->name(Side::Expected, lead) != assignment_->name(Side::Actual, link.to) &&
           link.bond == Bond::Weak &&
           std::any_of(links.begin(), links.end(), [&](const Link* other) {
             return other->to != link.to && other->layout_ops == link.layout_ops &&
                    subjects.actual[other->to].layer() == subjects.actual[link.to].layer() &&
                    assignment_->numbered(Side::Actual, other->to).family() !=
                        assignment_->numbered(Side::Actual, link.to).family();
           });
  }

  void consider(const Proposal& proposal, bool may_share) {
    const std::size_t first = members_.at(proposal.rule.from[proposal.lead]).front();
    if (proposal.supporters.empty() && !may_share && assignment_->is_taken(Side::Expected, first)) {
      return;
    }
    // Names that follow no pattern give a proposal for each tensor, which must not each cost a
    // family.
    const std::size_t count = members_.at(proposal.rule.from[proposal.lead]).size();
    const std::string first_name =
        NamePattern(*proposal.rule.to)
            .fill(assignment_->numbered(Side::Expected, first).values_at(proposal.places));
    if (2 * proposal.supporters.size() < count && !assignment_->find(Side::Actual, first_name)) {
      return;
    }
    std::vector<Member> members = members_of(proposal);
    const Dissent dissent = dissent_among(members, proposal);
    if (members.empty() || !is_rule(proposal, members, dissent)) {
      return;
    }
    std::erase_if(members, [&](const Member& member) {
      const std::optional<std::size_t> target = assignment_->find(Side::Actual, member.to);
      return (target && assignment_->is_taken(Side::Actual, *target)) ||
             (!may_share && assignment_->has_taken_source(member.from));
    });
    for (Member& member : members) {
      if (member.link != nullptr && has_rival(*member.link, member.from[proposal.lead])) {
        member.certainty = Certainty::Ambiguous;
      }
    }
    assignment_->add({std::move(members), proposal.rule}, dissent.strays);
  }

  Assignment* assignment_;
  /// EXPECTED's tensors under each pattern that names them.
  std::map<std::string, std::vector<std::size_t>> members_;
  std::map<std::size_t, std::vector<const Link*>> links_of_;
  std::set<std::size_t> linked_targets_;
  /// By skeleton.
  std::map<std::pair<Side, std::string>, std::size_t> family_sizes_;
  std::map<std::pair<std::vector<std::string>, std::string>, Proposal> proposals_;
  bool is_weak_ = false;
};

}  // namespace

void assign_by_patterns(std::span<const Link* const> links, Assignment& assignment) {
  if (!links.empty()) {
    PatternVote(links, assignment).run();
  }
}

}  // namespace tenspect::match
