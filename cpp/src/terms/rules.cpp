#include <array>
#include <cmath>
#include <numbers>
#include <numeric>
#include <set>

#include "pacbayes/terms/search.hpp"

namespace pacbayes::terms {
namespace {

constexpr double learning_rate = 0.5;
constexpr double fewest_rows = 10;  // on either side of a split
constexpr double prior_rows = 5;    // that shrink a leaf's value
constexpr double clear_gain = 5;    // of a first cut that is more than the best of much noise

using Histogram = std::vector<Totals>;  // most_bins for each column

struct Cut {
  Condition left;
  Totals totals;  // of the left side
  double gain = -1;
  bool exists = false;
};

struct Node {
  Index begin = 0, end = 0;  // in the order of rows
  Totals totals;
  Rule rule;
  Histogram histogram;
  Cut cut;
  Index left = 0;  // the first of its two children; 0 for a leaf
};

Rule with(Rule rule, const Condition& condition) {
  const auto same = std::ranges::find(rule, condition.column, &Condition::column);
  if (same == rule.end()) {
    rule.push_back(condition);
  } else {
    same->bins &= condition.bins;
  }
  return rule;
}

class Booster {
 public:
  Booster(const BinnedRows& binned, const std::vector<bool>& ordered, const Residuals& residuals,
          const RuleSearch& search, const Execution& execution)
      : binned_(binned),
        ordered_(ordered),
        residuals_(residuals),
        search_(search),
        execution_(execution),
        taught_(search.taught_rows),
        order_(taught_),
        spare_(taught_),
        gathered_(taught_),
        fitted_(binned.rows - taught_),
        bins_(binned.columns) {
    for (Index j = 0; j < binned.columns; ++j) {
      for (const Index bin : std::span(binned.column(j), binned.rows)) {
        if (bin != other_bin) bins_[j] = std::max(bins_[j], bin + 1);
      }
    }
  }

  // Grows a tree, prunes it, and adds its new rules. Returns whether any split was worth keeping.
  bool add_tree(std::vector<Rule>& rules) {
    grow();
    // A split stays if it and those below it earn more than they cost.
    std::vector<double> profit(nodes_.size());
    for (Index k = std::ssize(nodes_) - 1; k >= 0; --k) {
      const Index left = nodes_[k].left;
      if (left == 0) continue;
      const double own = nodes_[k].cut.gain - search_.least_gain;
      profit[k] = std::max(0.0, own + profit[left] + profit[left + 1]);
      if (profit[k] == 0) nodes_[k].left = 0;
    }
    if (nodes_[0].left == 0) return false;
    harvest(nodes_[0], rules);
    for (Index i = taught_; i < binned_.rows; ++i) {
      const Node* node = nodes_.data();
      while (node->left != 0) {
        const auto& [column, bins] = node->cut.left;
        node = &nodes_[node->left + !bins[binned_.column(column)[i]]];
      }
      fitted_[i - taught_] += learning_rate * step(node->totals);
    }
    return true;
  }

  // What the trees so far gain on the held-out rows, and the standard error of that.
  std::pair<double, double> held_out_gain() const {
    double gain = 0, variance = 0;
    for (Index i = taught_; i < binned_.rows; ++i) {
      const double fitted = fitted_[i - taught_];
      const double own = fitted * (residuals_.slopes[i] - residuals_.curvatures[i] * fitted / 2);
      gain += own;
      variance += own * own;
    }
    return {gain, std::sqrt(variance)};
  }

 private:
  double score(const Totals& totals) const { return totals.slope * step(totals) / 2; }
  double step(const Totals& totals) const {
    return totals.slope / (totals.curvature + prior_rows * search_.row_curvature);
  }
  bool is_enough(const Totals& totals) const {
    return totals.curvature > (fewest_rows - 1e-6) * search_.row_curvature;
  }

  void grow() {
    std::iota(order_.begin(), order_.end(), 0);
    nodes_.assign(1, {});
    nodes_.reserve(2 * search_.leaves);
    Node& root = nodes_[0];
    root.end = taught_;
    root.histogram = tabulate(root);
    for (Index bin = 0; bin < most_bins; ++bin) root.totals += root.histogram[bin];
    root.cut = best_cut(root);
    // The curves leave a first cut little to gain, so the columns take turns at opening a tree.
    if (root.cut.gain < clear_gain) {
      const Cut opening = cut_of(root, openings_++ % binned_.columns, true);
      if (opening.exists) root.cut = opening;
    }
    for (Index leaves = 1; leaves < search_.leaves; ++leaves) {
      Node* best = nullptr;
      for (Node& node : nodes_) {
        if (node.left != 0 || !node.cut.exists) continue;
        if (!best || exceeds(node.cut.gain, best->cut.gain)) best = &node;
      }
      if (!best) break;
      split(*best);
    }
  }

  Histogram tabulate(const Node& node) {
    const Index count = node.end - node.begin;
    const Code* rows = order_.data() + node.begin;
    for (Index i = 0; i < count; ++i) {
      gathered_[i] = {residuals_.slopes[rows[i]], residuals_.curvatures[rows[i]]};
    }
    Histogram histogram(binned_.columns * most_bins);
    constexpr Index worth_threads = 200'000;
    const Execution execution = count * binned_.columns < worth_threads ? Execution{1} : execution_;
    parallel_for(execution, binned_.columns, [&](Index j, int) {
      const std::uint8_t* bins = binned_.column(j);
      Totals* totals = histogram.data() + j * most_bins;
      for (Index i = 0; i < count; ++i) totals[bins[rows[i]]] += gathered_[i];
    });
    return histogram;
  }

  // The bins that have rows, in the order in which they join the left side.
  Index arrange(const Totals* totals, Index column, std::array<Index, most_bins>& bins) const {
    Index count = 0;
    for (Index bin = 0; bin < bins_[column]; ++bin) {
      bins[count] = bin;
      count += ordered_[column] ? totals[bin].curvature > 1e-6 * search_.row_curvature
                                : is_enough(totals[bin]);
    }
    if (!ordered_[column]) {
      std::stable_sort(bins.begin(), bins.begin() + count,
                       [&](Index a, Index b) { return step(totals[a]) < step(totals[b]); });
    }
    return count;
  }

  // The cut of a column that gains most or, if `even`, the one that is nearest the middle.
  Cut cut_of(const Node& node, Index column, bool even = false) const {
    const Totals* totals = node.histogram.data() + column * most_bins;
    std::array<Index, most_bins> bins;
    const Index count = arrange(totals, column, bins);
    // Blanks and rare levels go to one side or the other together.
    Totals rest = node.totals;
    for (Index k = 0; k < count; ++k) rest = rest - totals[bins[k]];
    const bool has_rest = rest.curvature > 1e-6 * search_.row_curvature;

    Cut cut;
    Index last = 0;
    bool rest_is_left = false;
    double best = 0;
    for (int side = 0; side <= static_cast<int>(has_rest); ++side) {
      Totals left = side ? rest : Totals{};
      for (Index k = 0; k < count; ++k) {
        left += totals[bins[k]];
        const Totals right = node.totals - left;
        if (!is_enough(left) || !is_enough(right)) continue;
        const double merit = even ? left.curvature * right.curvature : score(left) + score(right);
        if (cut.exists && !exceeds(merit, best)) continue;
        best = merit, last = k, rest_is_left = side;
        cut.totals = left, cut.exists = true;
      }
    }
    if (!cut.exists) return cut;
    cut.gain = score(cut.totals) + score(node.totals - cut.totals) - score(node.totals);
    if (!has_rest) rest_is_left = exceeds(2 * cut.totals.curvature, node.totals.curvature);
    cut.left.column = column;
    if (ordered_[column]) {
      const Index edge = last + 1 < count ? (bins[last] + bins[last + 1] - 1) / 2 : other_bin - 1;
      cut.left.bins = ~cut.left.bins >> (other_bin - edge);
      cut.left.bins[other_bin] = rest_is_left;
    } else {
      // Sorting levels that are only noise gains 1 / pi for each.
      cut.gain -= static_cast<double>(count - 2) * std::numbers::inv_pi;
      if (rest_is_left) cut.left.bins.set();
      for (Index k = 0; k < count; ++k) cut.left.bins[bins[k]] = k <= last;
    }
    return cut;
  }

  Cut best_cut(const Node& node) const {
    Cut best;
    const bool is_full = std::ssize(node.rule) >= search_.most_conditions;
    for (Index j = 0; j < binned_.columns; ++j) {
      if (is_full && std::ranges::count(node.rule, j, &Condition::column) == 0) continue;
      const Cut cut = cut_of(node, j);
      if (cut.exists && (!best.exists || exceeds(cut.gain, best.gain))) best = cut;
    }
    return best;
  }

  void split(Node& node) {
    checkpoint();
    const auto& [column, bins] = node.cut.left;
    std::array<std::uint8_t, most_bins> is_left;
    for (Index bin = 0; bin < most_bins; ++bin) is_left[bin] = bins[bin];
    const std::uint8_t* bin_of = binned_.column(column);
    Index middle = node.begin, others = 0;
    for (Index i = node.begin; i < node.end; ++i) {
      const Code row = order_[i];
      const Index goes_left = is_left[bin_of[row]];
      order_[middle] = spare_[others] = row;
      middle += goes_left, others += 1 - goes_left;
    }
    std::copy_n(spare_.begin(), others, order_.begin() + middle);

    node.left = std::ssize(nodes_);
    Node& left = nodes_.emplace_back();
    Node& right = nodes_.emplace_back();
    left.begin = node.begin, left.end = right.begin = middle, right.end = node.end;
    left.totals = node.cut.totals, right.totals = node.totals - left.totals;
    left.rule = with(node.rule, node.cut.left), right.rule = with(node.rule, {column, ~bins});
    Node& small = middle - node.begin < others ? left : right;
    Node& large = &small == &left ? right : left;
    small.histogram = tabulate(small);
    large.histogram = std::move(node.histogram);
    for (Index k = 0; k < std::ssize(large.histogram); ++k) {
      large.histogram[k] = large.histogram[k] - small.histogram[k];
    }
    left.cut = best_cut(left), right.cut = best_cut(right);
  }

  void harvest(const Node& node, std::vector<Rule>& rules) {
    if (node.left == 0) {
      const double change = learning_rate * step(node.totals);
      for (const Code row : rows_of(node)) {
        residuals_.slopes[row] -= change * residuals_.curvatures[row];
      }
      return;
    }
    const Node &left = nodes_[node.left], &right = nodes_[node.left + 1];
    const Node& small = exceeds(left.totals.curvature, right.totals.curvature) ? right : left;
    // Two rules with the same rows are one column.
    std::uint64_t digest = 0;
    for (const std::uint64_t row : rows_of(small)) {
      const std::uint64_t mixed = (row + 1) * 0x9e3779b97f4a7c15;
      digest += mixed * (mixed >> 32 | 1);
    }
    if (std::ssize(rules) < search_.most_rules && seen_.insert(digest).second) {
      rules.push_back(small.rule);
    }
    harvest(left, rules);
    harvest(right, rules);
  }

  std::span<const Code> rows_of(const Node& node) const {
    return std::span(order_).subspan(node.begin, node.end - node.begin);
  }

  const BinnedRows& binned_;
  const std::vector<bool>& ordered_;
  const Residuals& residuals_;
  const RuleSearch& search_;
  const Execution& execution_;
  Index taught_;                     // the rows before those that are held out
  std::vector<Code> order_, spare_;  // the rows, with each node's together
  std::vector<Totals> gathered_;
  std::vector<double> fitted_;  // what the trees add to each held-out row
  std::vector<Index> bins_;     // how many each column has, but for other_bin
  std::vector<Node> nodes_;
  std::set<std::uint64_t> seen_;
  Index openings_ = 0;
};

}  // namespace

std::vector<Rule> find_rules(const BinnedRows& binned, const std::vector<bool>& ordered,
                             const Residuals& residuals, const RuleSearch& search,
                             const Execution& execution) {
  std::vector<Rule> rules;
  if (binned.columns == 0) return rules;
  Booster booster(binned, ordered, residuals, search, execution);
  Index failures = 0, kept = 0;
  double best = 0;
  while (failures++ < search.patience && std::ssize(rules) < search.most_rules) {
    if (!booster.add_tree(rules)) continue;
    const auto [gain, error] = booster.held_out_gain();
    if (gain < best + 0.1) continue;
    best = gain, failures = 0;
    if (gain > search.doubt * error) kept = std::ssize(rules);
  }
  rules.resize(kept);
  return rules;
}

}  // namespace pacbayes::terms
