#include "commands/match/links.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iterator>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "commands/match/spelling.hpp"
#include "runtime/parallel.hpp"

namespace tenspect::match {
namespace {

Side other_than(Side side) { return side == Side::Expected ? Side::Actual : Side::Expected; }

/// A part that was found in a whole.
struct Piece {
  std::size_t part;
  Relation relation;
};

/// Proposes the tensors of one side that may start at some corner of the other.
class Candidates {
 public:
  explicit Candidates(const std::vector<Subject>& subjects)
      : subjects_(&subjects), corners_(corners_of(subjects)), index_(corners_) {
    for (std::size_t i = 0; i < subjects.size(); ++i) {
      by_layer_[subjects[i].layer()].push_back(i);
    }
  }

  [[nodiscard]] const Corner& corner(std::size_t subject) const { return corners_[subject]; }

  /// Those with a run that correlates: those of `layer` first, and the closest first.
  [[nodiscard]] std::vector<std::size_t> correlated(const Corner& corner,
                                                    std::int64_t layer) const {
    std::vector<std::size_t> found = first_of(by_layer_, layer);
    const auto own_end = static_cast<std::ptrdiff_t>(found.size());
    for (const std::size_t hit : index_.near(corner)) {
      if (!std::binary_search(found.begin(), found.begin() + own_end, hit)) {
        found.push_back(hit);
      }
    }
    std::vector<std::tuple<bool, double, std::size_t>> ranked;
    for (const std::size_t i : found) {
      if (const std::optional<RunFit> fit = fit_between(corners_[i], corner)) {
        ranked.emplace_back((*subjects_)[i].layer() != layer, fit->chance, i);
      }
    }
    std::ranges::sort(ranked);
    found.clear();
    for (const auto& [is_other_layer, chance, i] : ranked) {
      found.push_back(i);
    }
    return found;
  }

  /// From now on `unlinked` proposes these.
  void set_unlinked(const std::vector<std::size_t>& unlinked) {
    for (const std::size_t i : unlinked) {
      unlinked_by_layer_[unlinked.size() <= kMostOfOneLayer ? kAnyLayer : (*subjects_)[i].layer()]
          .push_back(i);
      if (std::isfinite(corners_[i].origin.value)) {
        unlinked_by_origin_.emplace(corners_[i].origin.value, i);
      }
    }
  }

  /// For tensors too small to have a full run: those of `layer`, and those with the same first
  /// value.
  [[nodiscard]] std::vector<std::size_t> unlinked(const Corner& corner, std::int64_t layer) const {
    std::vector<std::size_t> found =
        first_of(unlinked_by_layer_, unlinked_by_layer_.contains(kAnyLayer) ? kAnyLayer : layer);
    if (!std::isfinite(corner.origin.value)) {
      return found;
    }
    constexpr int kNeighbours = 8;
    auto first = unlinked_by_origin_.lower_bound(corner.origin.value);
    auto end = first;
    for (int i = 0; i < kNeighbours; ++i) {
      first = first == unlinked_by_origin_.begin() ? first : std::prev(first);
      end = end == unlinked_by_origin_.end() ? end : std::next(end);
    }
    for (; first != end; ++first) {
      if (Line{}.leads(corners_[first->second].origin, corner.origin) &&
          std::find(found.begin(), found.end(), first->second) == found.end()) {
        found.push_back(first->second);
      }
    }
    return found;
  }

 private:
  using Layers = std::map<std::int64_t, std::vector<std::size_t>>;
  static constexpr std::int64_t kAnyLayer = -2;
  static constexpr std::size_t kMostOfOneLayer = 64;

  static std::vector<Corner> corners_of(const std::vector<Subject>& subjects) {
    std::vector<Corner> corners(subjects.size());
    parallel_for(std::ssize(subjects), [&](std::int64_t i) {
      Probe probe(subjects[i]);
      corners[i] = corner_at(probe, 0);
    });
    return corners;
  }

  static std::vector<std::size_t> first_of(const Layers& layers, std::int64_t layer) {
    const auto found = layers.find(layer);
    if (found == layers.end()) {
      return {};
    }
    const std::vector<std::size_t>& all = found->second;
    return {all.begin(),
            all.begin() + static_cast<std::ptrdiff_t>(std::min(all.size(), kMostOfOneLayer))};
  }

  const std::vector<Subject>* subjects_;
  std::vector<Corner> corners_;
  CornerIndex index_;
  Layers by_layer_;
  Layers unlinked_by_layer_;
  std::multimap<double, std::size_t> unlinked_by_origin_;
};

std::string arithmetic_between(const Affine& line, const Subject& from, const Subject& to) {
  return spell_arithmetic(line, from.tensor().dtype(), to.tensor().dtype());
}

/// ACTUAL's tensor `to`, made of pieces of EXPECTED.
std::optional<Link> join_link(const Subjects& subjects, std::size_t to,
                              const std::vector<Piece>& pieces, double fill) {
  Link link{{}, to};
  std::vector<JoinedPart> parts;
  std::map<std::size_t, std::size_t> places;
  for (const Piece& piece : pieces) {
    const auto [place, is_new] = places.emplace(piece.part, places.size());
    if (is_new) {
      link.from.push_back(piece.part);
    }
    parts.push_back(
        {place->second, subjects.expected[piece.part].shape(), piece.relation.embedding});
    link.lines.push_back(piece.relation.line);
    link.bond = std::max(link.bond, piece.relation.bond);
  }
  const Subject& whole = subjects.actual[to];
  const std::optional<std::string> layout_ops = spell_join(parts, whole.shape(), fill);
  if (!layout_ops) {
    return std::nullopt;
  }
  for (std::size_t i = 0; i < parts.size(); ++i) {
    parts[i].arithmetic =
        arithmetic_between(link.lines[i], subjects.expected[pieces[i].part], whole);
  }
  link.layout_ops = *layout_ops;
  link.ops = spell_join(parts, whole.shape(), fill).value_or("");
  return link;
}

/// Covers one tensor with the other side's. Each piece starts where an earlier one ends.
class Cover {
 public:
  enum class Reach : std::uint8_t { Correlated, Unlinked };

  Cover(const Subjects& subjects, Side side, std::size_t whole, const Candidates& candidates,
        Reach reach)
      : subjects_(&subjects),
        side_(side),
        whole_(whole),
        probe_(subjects.of(side)[whole]),
        candidates_(&candidates),
        reach_(reach) {}

  [[nodiscard]] std::vector<Link> links(const Corner& first_corner) {
    std::vector<Piece> found = pieces_at(0, first_corner);
    if (!found.empty() && found.front().relation.embedding.count() == count()) {
      std::vector<Link> links;
      for (const Piece& piece : found) {
        if (std::optional<Link> link = piece.relation.embedding.count() == count()
                                           ? join_link(*subjects_, whole_, {piece}, 0)
                                           : std::nullopt) {
          links.push_back(*std::move(link));
        }
      }
      return links;
    }
    take(0, std::move(found));
    // A whole that is not made of pieces offers at most a few starts for each that it has.
    for (std::size_t tries = 0; !starts_.empty() && tries < 8 * (pieces_.size() + 1); ++tries) {
      const std::int64_t start = starts_.extract(starts_.begin()).value();
      if (!is_covered(start)) {
        take(start, pieces_at(start, corner_at(probe_, start)));
      }
    }
    return side_ == Side::Actual ? as_join() : as_slices();
  }

 private:
  [[nodiscard]] std::int64_t count() const { return probe_.subject().count(); }

  [[nodiscard]] bool is_covered(std::int64_t position) const {
    return std::any_of(pieces_.rbegin(), pieces_.rend(), [&](const Piece& piece) {
      return piece.relation.embedding.covers(position);
    });
  }

  /// The best first, and only those that are as good.
  std::vector<Piece> pieces_at(std::int64_t start, const Corner& corner) {
    constexpr std::size_t kMostEqual = 8;
    // Real layers share outlying channels, so many corners correlate; but each try costs reads.
    constexpr std::size_t kMostTries = 96;
    // A stranger is dropped after a few hundred values, but a near copy may take 20,000. Once a few
    // of those were no match, neither are the rest, whose corners fit worse.
    const std::int64_t most_readings = probe_.readings() + 40'000;
    const std::int64_t layer = probe_.subject().layer();
    std::vector<std::size_t> parts = candidates_->correlated(corner, layer);
    for (const std::size_t part : reach_ == Reach::Unlinked ? candidates_->unlinked(corner, layer)
                                                            : std::vector<std::size_t>{}) {
      if (std::find(parts.begin(), parts.end(), part) == parts.end()) {
        parts.push_back(part);
      }
    }
    const std::vector<Subject>& others = subjects_->of(other_than(side_));
    // Tensors of one size are linked from ACTUAL's side.
    std::erase_if(parts, [&](std::size_t part) {
      return others[part].count() >
             count() - std::max<std::int64_t>(start, side_ == Side::Expected ? 1 : 0);
    });
    std::stable_partition(parts.begin(), parts.end(), [&](std::size_t part) {
      return Line{}.leads(candidates_->corner(part).origin, corner.origin);
    });
    parts.resize(std::min(parts.size(), kMostTries));
    std::vector<Piece> found;
    // Those that equal a firm one follow it closely, so a few misses after it end the search.
    constexpr std::size_t kMostLateMisses = 3;
    std::size_t firm = 0;
    std::size_t late_misses = 0;
    for (const std::size_t part : parts) {
      if (firm == kMostEqual || late_misses == kMostLateMisses ||
          probe_.readings() > most_readings) {
        break;
      }
      Probe probe(others[part]);
      std::optional<Relation> relation = relate({&probe, &candidates_->corner(part)},
                                                {&probe_, &corner}, start, other_than(side_));
      if (relation && relation->bond == Bond::Firm) {
        ++firm;
      } else if (firm > 0) {
        ++late_misses;
      }
      if (relation && relation->bond != Bond::Weak) {
        found.push_back({part, *std::move(relation)});
      }
    }
    const auto rank = [](const Piece& piece) {
      const Relation& relation = piece.relation;
      return std::tuple(relation.bond, -relation.embedding.count(),
                        relation.line.scale != 1 || relation.line.shift != 0);
    };
    std::stable_sort(found.begin(), found.end(), [&](const Piece& left, const Piece& right) {
      return std::pair(rank(left), left.relation.misfit) <
             std::pair(rank(right), right.relation.misfit);
    });
    if (!found.empty()) {
      // Noise alone does not double a misfit.
      std::erase_if(found, [&, best = found.front()](const Piece& piece) {
        return rank(piece) != rank(best) || piece.relation.misfit > 2 * best.relation.misfit;
      });
    }
    return found;
  }

  void take(std::int64_t start, std::vector<Piece> found) {
    if (found.empty()) {
      pass_padding(start);
      return;
    }
    // Of equal tensors, one that is not in yet.
    const auto fresh = std::find_if(found.begin(), found.end(), [&](const Piece& piece) {
      return !used_.contains(piece.part);
    });
    Piece& piece = fresh == found.end() ? found.front() : *fresh;
    for (const Digit& run : piece.relation.embedding.runs()) {
      for (const std::int64_t next : {start + run.radix * run.whole_stride, start + 1}) {
        if (next < count()) {
          starts_.insert(next);
        }
      }
    }
    used_.insert(piece.part);
    pieces_.push_back(std::move(piece));
  }

  /// If padding starts here, a piece may start where it ends.
  void pass_padding(std::int64_t start) {
    // A few rows of the widest layers.
    constexpr std::int64_t kLongestPadding = 1 << 16;
    const double value = probe_.at(start).value;
    std::int64_t end = start + 1;
    while (end < std::min(count(), start + kLongestPadding) && probe_.at(end).value == value) {
      ++end;
    }
    if (!fill_ && !pieces_.empty()) {
      fill_ = value;
    }
    if (end < count() && (value == 0 || end > start + 2)) {
      fill_ = fill_.value_or(value);
      starts_.insert(end);
    }
  }

  /// Whether the positions that no piece covers all hold the fill, judging by some.
  [[nodiscard]] bool is_rest_padding() {
    const auto is_padding = [&](std::int64_t position) {
      const Reading reading = probe_.at(position);
      return is_covered(position) || Line{}.leads({fill_.value_or(0), 0}, reading);
    };
    bool is_all = is_padding(count() - 1);
    for (std::int64_t i = 0; is_all && i < kCheckedValues; ++i) {
      is_all = is_padding((count() / kCheckedValues * i + i) % count());
    }
    return is_all;
  }

  std::vector<Link> as_join() {
    std::optional<Link> link =
        pieces_.empty() ? std::nullopt : join_link(*subjects_, whole_, pieces_, fill_.value_or(0));
    if (!link) {
      return {};
    }
    std::int64_t covered = 0;
    for (const Piece& piece : pieces_) {
      covered += piece.relation.embedding.count();
    }
    if (covered < count() && !is_rest_padding()) {
      link = join_link(*subjects_, whole_, pieces_, 0);
      link->bond = Bond::Near;
    }
    return {*std::move(link)};
  }

  [[nodiscard]] std::vector<Link> as_slices() const {
    std::vector<Link> links;
    for (const auto& [part, relation] : pieces_) {
      const Subject& slice = subjects_->actual[part];
      if (const std::optional<std::string> ops =
              spell_slice(probe_.subject().shape(), relation.embedding, slice.shape())) {
        links.push_back({{whole_},
                         part,
                         *ops + arithmetic_between(relation.line, probe_.subject(), slice),
                         *ops,
                         {relation.line},
                         relation.bond});
      }
    }
    return links;
  }

  const Subjects* subjects_;
  Side side_;
  std::size_t whole_;
  Probe probe_;
  const Candidates* candidates_;
  Reach reach_;
  std::vector<Piece> pieces_;
  std::set<std::size_t> used_;
  std::set<std::int64_t> starts_;
  std::optional<double> fill_;
};

class LinkSearch {
 public:
  explicit LinkSearch(const Subjects& subjects)
      : subjects_(&subjects), expected_(subjects.expected), actual_(subjects.actual) {}

  [[nodiscard]] std::vector<Link> run() {
    cover(Side::Actual, unlinked(Side::Actual), Cover::Reach::Correlated);
    cover(Side::Expected, unlinked(Side::Expected), Cover::Reach::Correlated);
    expected_.set_unlinked(unlinked(Side::Expected));
    actual_.set_unlinked(unlinked(Side::Actual));
    for (const Side side : {Side::Actual, Side::Expected}) {
      // This search is slower, so it stops once it has long been fruitless, as between unrelated
      // models.
      constexpr std::size_t kWave = 256;
      const std::vector<std::size_t> left = unlinked(side);
      const std::size_t before = links_.size();
      for (std::size_t done = 0; done < left.size() && done <= kWave + 4 * (links_.size() - before);
           done += kWave) {
        const auto first = left.begin() + static_cast<std::ptrdiff_t>(done);
        cover(side,
              {first, first + static_cast<std::ptrdiff_t>(std::min(kWave, left.size() - done))},
              Cover::Reach::Unlinked);
      }
    }
    return std::move(links_);
  }

 private:
  /// Those of which no link accounts for some elements. A near one leaves its source free.
  [[nodiscard]] std::vector<std::size_t> unlinked(Side side) const {
    const std::vector<Subject>& subjects = subjects_->of(side);
    std::vector<std::int64_t> linked(subjects.size());
    for (const Link& link : links_) {
      const bool counts =
          side == Side::Expected ? link.bond == Bond::Firm : accounts_for_target(*subjects_, link);
      for (const std::size_t i : side == Side::Expected ? link.from : std::vector{link.to}) {
        linked[i] += counts ? subjects_->actual[link.to].count() : 0;
      }
    }
    std::vector<std::size_t> left;
    for (std::size_t i = 0; i < subjects.size(); ++i) {
      if (linked[i] < subjects[i].count()) {
        left.push_back(i);
      }
    }
    return left;
  }

  void cover(Side side, const std::vector<std::size_t>& wholes, Cover::Reach reach) {
    const Candidates& own = side == Side::Expected ? expected_ : actual_;
    const Candidates& others = side == Side::Expected ? actual_ : expected_;
    std::vector<std::vector<Link>> found(wholes.size());
    parallel_for(std::ssize(wholes), [&](std::int64_t i) {
      found[i] = Cover(*subjects_, side, wholes[i], others, reach).links(own.corner(wholes[i]));
    });
    for (std::vector<Link>& links : found) {
      for (Link& link : links) {
        if (seen_.emplace(link.from, link.to, link.bond).second) {
          links_.push_back(std::move(link));
        }
      }
    }
  }

  const Subjects* subjects_;
  Candidates expected_;
  Candidates actual_;
  std::vector<Link> links_;
  std::set<std::tuple<std::vector<std::size_t>, std::size_t, Bond>> seen_;
};

}  // namespace

bool accounts_for_target(const Subjects& subjects, const Link& link) {
  return link.bond == Bond::Firm ||
         (link.from.size() == 1 &&
          subjects.expected[link.from.front()].count() == subjects.actual[link.to].count());
}

std::vector<Link> find_links(const Subjects& subjects) { return LinkSearch(subjects).run(); }

std::optional<Link> link_between(const Subjects& subjects, std::size_t from, std::size_t to) {
  Probe part(subjects.expected[from]);
  Probe whole(subjects.actual[to]);
  const Corner part_corner = corner_at(part, 0);
  const Corner whole_corner = corner_at(whole, 0);
  std::optional<Relation> relation =
      relate({&part, &part_corner}, {&whole, &whole_corner}, 0, Side::Expected);
  return relation ? join_link(subjects, to, {{from, *std::move(relation)}}, 0) : std::nullopt;
}

}  // namespace tenspect::match
