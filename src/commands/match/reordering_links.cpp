#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "commands/match/links.hpp"
#include "runtime/parallel.hpp"

namespace tenspect::match {
namespace {

/// Views of a tensor that may be the parts of its partner.
struct Recut {
  std::vector<Layout> views;
  /// Gives the one view, or the sequence of them.
  std::string expression;
};

std::vector<Recut> recuts_of(const Layout& layout) {
  std::vector<Recut> recuts;
  const auto add_flip = [&](const std::vector<std::size_t>& axes) {
    Layout flipped = layout;
    for (const std::size_t axis : axes) {
      flipped = flipped.sliced(axis, layout.shape()[axis] - 1, layout.shape()[axis], -1);
    }
    recuts.push_back({{flipped}, fmt::format("x.flip({})", fmt::join(axes, ", "))});
  };
  for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
    const std::int64_t extent = layout.shape()[axis];
    if (extent > 1) {
      add_flip({axis});
    }
    // A kernel's two axes are flipped together.
    if (extent > 1 && layout.rank() > 2 && axis + 1 < layout.rank()) {
      add_flip({axis, axis + 1});
    }
    // Gate and value; query, key and value; an LSTM's gates; a diffusion block's modulations.
    for (const std::int64_t chunks : {2, 3, 4, 6}) {
      if (extent % chunks == 0) {
        Recut& recut = recuts.emplace_back(Recut{{}, fmt::format("x.chunk({}, {})", chunks, axis)});
        for (std::int64_t i = 0; i < chunks; ++i) {
          recut.views.push_back(layout.sliced(axis, i * (extent / chunks), extent / chunks));
        }
      }
    }
  }
  return recuts;
}

std::optional<Link> reordering_link(const Subjects& subjects, std::size_t from, std::size_t to) {
  const Subject& source = subjects.expected[from];
  for (const Recut& recut : recuts_of(source.tensor().layout())) {
    Subjects views{{}, {subjects.actual[to]}};
    for (const Layout& view : recut.views) {
      views.expected.push_back(source.with_layout(view));
    }
    for (Link& link : find_links(views)) {
      if (link.bond != Bond::Firm || link.from.size() != recut.views.size()) {
        continue;
      }
      const std::string x =
          link.from.size() == 1
              ? recut.expression
              : fmt::format("[{}[i] for i in ({})]", recut.expression, fmt::join(link.from, ", "));
      for (std::string* ops : {&link.ops, &link.layout_ops}) {
        *ops = ops->empty()             ? x
               : *ops == "torch.cat(x)" ? "torch.cat(" + x + ")"
                                        : fmt::format("x = {}; {}", x, *ops);
      }
      link.from = {from};
      link.to = to;
      return std::move(link);
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<Link> find_reordering_links(const Subjects& subjects, const std::vector<Link>& found) {
  std::vector<bool> is_source(subjects.expected.size());
  std::vector<bool> is_target(subjects.actual.size());
  for (const Link& link : found) {
    for (const std::size_t source : link.from) {
      is_source[source] = is_source[source] || link.bond == Bond::Firm;
    }
    is_target[link.to] = is_target[link.to] || accounts_for_target(subjects, link);
  }
  // A pair costs a dozen searches, so only those of one size and layer are tried, or all of a few.
  constexpr std::size_t kFew = 16;
  const bool are_few =
      static_cast<std::size_t>(std::count(is_source.begin(), is_source.end(), false)) <= kFew;
  const auto key_of = [&](const Subject& subject) {
    return std::pair(subject.count(), are_few ? 0 : subject.layer());
  };
  std::map<std::pair<std::int64_t, std::int64_t>, std::vector<std::size_t>> sources;
  for (std::size_t source = 0; source < is_source.size(); ++source) {
    Probe probe(subjects.expected[source]);
    if (!is_source[source] && sources[key_of(probe.subject())].size() < kFew &&
        !corner_at(probe, 0).runs.empty()) {
      sources[key_of(probe.subject())].push_back(source);
    }
  }
  std::vector<std::pair<std::size_t, std::size_t>> pairs;
  for (std::size_t target = 0; target < is_target.size(); ++target) {
    for (const std::size_t source : is_target[target] ? std::vector<std::size_t>{}
                                                      : sources[key_of(subjects.actual[target])]) {
      pairs.emplace_back(source, target);
    }
  }
  // It stops once it has long been fruitless, as between unrelated models.
  constexpr std::size_t kWave = 64;
  std::vector<Link> links;
  for (std::size_t done = 0; done < pairs.size() && done <= 2 * kFew * links.size();
       done += kWave) {
    std::vector<std::optional<Link>> wave(std::min(kWave, pairs.size() - done));
    parallel_for(std::ssize(wave), [&](std::int64_t i) {
      wave[i] = reordering_link(subjects, pairs[done + i].first, pairs[done + i].second);
    });
    for (std::optional<Link>& link : wave) {
      if (link) {
        links.push_back(*std::move(link));
      }
    }
  }
  return links;
}

}  // namespace tenspect::match
