#include "pacbayes/additive/blocks.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "additive/scoring.hpp"
#include "pacbayes/base/errors.hpp"

namespace pacbayes {
namespace additive {
namespace {

// Below this tolerance, vanished blocks are tried again before the search ends. That takes a
// factorisation of all the columns.
constexpr double thorough_tolerance = 1e-2;
// A gain that the objective's rounding may hide, and one too small to matter if no step finds it.
constexpr double hidden_gain = 1e-7, negligible_gain = 1e-3;
constexpr std::size_t level_steps = 10;

class Search {
 public:
  Search(const Problem& problem, Prior& prior, const BlockOptions& options, BlockFit& fit)
      : problem_(problem), prior_(prior), options_(options), fit_(fit) {}

  // The posterior at the best variances, whose zeros are exact.
  Evaluation run() {
    Variances variances = prior_.start;
    if (options_.max_steps == 0) return settle(variances, Raise::none);
    bool tried_all = options_.revive;
    Evaluation at = settle(variances, tried_all ? Raise::all : Raise::singular_groups);
    std::optional<ScoringStep> last;
    while (true) {
      ScoringStep step(problem_, at);
      if (last) step.learn_from(*last, fraction_);
      judge(at, step);
      if (fit_.converged && !fit_.exact && !tried_all && options_.tolerance < thorough_tolerance &&
          any_vanished(at.variances)) {
        at = settle(step.take(0), Raise::all);
        tried_all = true;
        last.reset();
        continue;
      }
      if (fit_.converged || fit_.steps == options_.max_steps) return finish(std::move(at), step);
      std::optional<Evaluation> next = descend(at, step);
      if (!next) {
        fit_.converged = fit_.exact || step.gain() < negligible_gain;
        return finish(std::move(at), step);
      }
      history_.push_back(at.objective);
      at = *std::move(next);
      tried_all = tried_all && step.gain() < hidden_gain;
      last = std::move(step);
      ++fit_.steps;
    }
  }

 private:
  void judge(const Evaluation& at, const ScoringStep& step) {
    for (const Index c : step.confounded()) prior_.components[c].confounded = true;
    const double free = problem_.contrasts - step.degrees(),
                 left = at.residual / problem_.sums.total;
    fit_.exact = !problem_.known_noise && (free < 1e-2 || left < 1e-9);
    // Along a ridge of the evidence the variances may drift for ever, to no purpose.
    const bool level = history_.size() >= 2 * level_steps &&
                       history_[history_.size() - level_steps] < at.objective + negligible_gain;
    fit_.converged =
        step.gain() < options_.tolerance || level || (fit_.exact && (free < 1e-4 || left < 1e-11));
  }

  bool any_vanished(const Variances& variances) const {
    for (std::size_t c = 0; c < variances.size(); ++c) {
      if (!prior_.components[c].confounded && std::ranges::max(variances[c].values) == 0)
        return true;
    }
    return false;
  }

  std::optional<Evaluation> evaluate(const Variances& variances, Raise raise) {
    ++fit_.factorisations;
    return Evaluation::at(problem_, variances, raise);
  }

  // Shrinks the variances if it must.
  Evaluation settle(Variances variances, Raise raise) {
    for (int attempt = 0; attempt < 8; ++attempt) {
      if (auto at = evaluate(variances, raise)) return *std::move(at);
      for (EigenDecomposition& variance : variances) {
        for (double& value : variance.values) value /= 100;
      }
    }
    throw NumericalError(
        "the columns are too nearly dependent to solve: centre them, or drop some");
  }

  std::optional<Evaluation> descend(const Evaluation& at, const ScoringStep& step) {
    for (int attempt = 0; attempt < 8; ++attempt) {
      fraction_ = std::pow(0.35, attempt);
      auto next = evaluate(step.take(fraction_), Raise::singular_groups);
      const double slack = step.gain() < hidden_gain ? negligible_gain : 0;
      if (next && next->objective < at.objective + slack) return next;
    }
    return std::nullopt;
  }

  // Exact zeros take a factorisation more, which may as well be that of the last step.
  Evaluation finish(Evaluation at, const ScoringStep& step) {
    const auto zeros = [](const EigenDecomposition& variance) {
      return std::ranges::count(variance.values, 0);
    };
    const auto as_evaluated = [&](const Variances& variances) {
      return std::ranges::equal(variances, at.variances, {}, zeros, zeros);
    };
    const bool thorough = options_.tolerance < thorough_tolerance && !options_.newton_step;
    if (fit_.converged && !fit_.exact && (thorough || !as_evaluated(step.take(1)))) {
      auto next = evaluate(step.take(1), Raise::none);
      if (next && next->objective < at.objective + negligible_gain) return *std::move(next);
    }
    return as_evaluated(step.take(0)) ? std::move(at) : settle(step.take(0), Raise::none);
  }

  const Problem& problem_;
  Prior& prior_;
  const BlockOptions& options_;
  BlockFit& fit_;
  std::vector<double> history_;  // the objective before each step
  double fraction_ = 1;          // of the last step, that was taken
};

// In the statistics' own columns, and only for the blocks that have not vanished.
BlockCovariance covariance_of(const Problem& problem, Evaluation at, Index features, double noise) {
  const BlockSums& sums = problem.sums;
  const Index eliminated = sums.gram.eliminated(), size = sums.gram.corner.rows();
  ArrowheadInverse inverse = std::move(at.factor).inverse(problem.execution);
  const Index levels = inverse.eliminated();
  sandwich_each(transposed(at.basis.levels), inverse.diagonal.data(), inverse.border.levels());
  for (DiagonalBlock& block : at.basis.blocks) block.values = transposed(block.values);
  if (!at.basis.blocks.empty()) {
    inverse.corner = congruence(at.basis.blocks, std::move(inverse.corner), problem.execution);
  }

  std::vector<char> live(size);
  for (const Index i : at.basis.kept) live[i] = 1;
  for (const auto& [first, values] : sums.whitening.blocks) {
    const auto own = std::span(live).subspan(first, values.rows());
    std::ranges::fill(own, std::ranges::max(own));
  }
  Basis selection{identity(levels > 0 ? inverse.width : 0), {}, {}, {}};
  std::vector<Index> places(size), columns(sums.columns.begin(), sums.columns.begin() + levels);
  std::vector<double> shifts(levels);
  for (Index i = 0; i < size; ++i) {
    places[i] = std::ssize(selection.kept);
    if (live[i] == 0) continue;
    selection.kept.push_back(i);
    selection.factors.push_back(1);
    columns.push_back(sums.columns[eliminated + i]);
    shifts.push_back(sums.shifts[eliminated + i]);
  }
  Matrix corner(std::ssize(selection.kept), std::ssize(selection.kept));
  const Basis& basis = at.basis;
  for (Index i = 0; i < inverse.corner.rows(); ++i) {
    double* row = corner.row(places[basis.kept[i]]);
    for (Index j = 0; j <= i; ++j) {
      row[places[basis.kept[j]]] = basis.factors[i] * basis.factors[j] * inverse.corner(i, j);
    }
  }
  std::vector<DiagonalBlock> unwhitening;
  for (const auto& [first, values] : sums.whitening.blocks) {
    if (live[first] != 0) unwhitening.push_back({places[first], transposed(values)});
  }
  inverse.corner = congruence(unwhitening, std::move(corner), problem.execution);
  if (levels > 0) {
    const Border& plain = sums.whitening.blocks.empty() ? sums.gram.border : sums.plain_border;
    inverse.border = selection.apply(plain, inverse.width, size);
  }
  return {features, std::move(columns), std::move(shifts), std::move(inverse), noise};
}

std::vector<double> coefficients_of(const BlockSums& sums, const Evaluation& at, Index features) {
  std::vector<double> mean =
      sums.whitening.restore(sums.gram, at.basis.restore(sums.gram, at.mean));
  add_multiple(1, sums.flat_fit.data(), mean.data() + sums.gram.eliminated(), sums.flat());
  std::vector<double> coefficients(features + 1);
  DoubleDouble intercept;
  for (Index i = 0; i < std::ssize(mean); ++i) {
    coefficients[sums.columns[i]] = mean[i];
    intercept -= exact_product(sums.shifts[i], mean[i]);
  }
  coefficients[features] = (intercept + coefficients[features]).hi;
  return coefficients;
}

// Each block's degrees of freedom, and the evidence's two parts.
void account(const Problem& problem, const Evaluation& at, BlockFit& fit) {
  const BlockSums& sums = problem.sums;
  double degrees = 0, penalty = 0;
  for (Index c = 0; c < std::ssize(problem.components); ++c) {
    const Matrix freedom = at.freedom(problem, c);
    for (Index a = 0; a < freedom.rows(); ++a) {
      fit.blocks[problem.components[c].block].degrees += freedom(a, a);
      degrees += freedom(a, a);
    }
  }
  const Index first_flat = std::ssize(at.mean) - std::ssize(at.basis.kept);
  for (Index i = 0; i < std::ssize(at.mean); ++i) {
    penalty += i < first_flat || i >= first_flat + sums.flat() ? at.mean[i] * at.mean[i] : 0;
  }
  const double log_two_pi = std::log(2 * std::numbers::pi);
  fit.noise_variance = at.noise;
  fit.squared_error = std::max(at.residual - penalty, 0.0);
  fit.risk =
      (log_two_pi + std::log(at.noise) + (fit.squared_error / at.noise + degrees) / fit.contrasts) /
      2;
  const double spread = at.factor.log_determinant() - sums.flat_log_determinant;
  fit.kl = degrees > 0 ? std::max(penalty / at.noise - degrees + spread, 0.0) / 2 : 0;
  fit.flat_kl =
      (sums.flat_log_determinant - static_cast<double>(sums.flat()) * (log_two_pi + 1)) / 2;
}

}  // namespace
}  // namespace additive

BlockFit fit_blocks(const Statistics& statistics, const std::vector<Block>& blocks,
                    const BlockOptions& options, const Execution& execution) {
  using namespace additive;
  require(options.tolerance > 0, "tolerance", "positive", options.tolerance);
  require(options.max_steps >= 0, "max_steps", "at least 0", options.max_steps);
  statistics.require_solvable(options.intercept);
  if (statistics.targets() > (options.newton_step ? 2 : 1)) {
    throw InputError("an additive model has one target");
  }
  const BlockSums sums(statistics, blocks, options.intercept, execution);
  const double rows = statistics.weight().hi;
  BlockFit fit;
  fit.dependent = sums.dependent;
  fit.contrasts = rows - static_cast<double>(sums.flat());
  if (!options.newton_step && !(fit.contrasts > 0)) {
    throw InputError("too few rows (n_samples = " + to_text(rows) + "): the intercept and the " +
                     "plain terms fit them all, and leave none to measure the noise");
  }
  Prior prior = make_prior(sums, blocks, rows, options);
  // If the flat columns leave only rounding, there is nothing for a variance to explain.
  const Index target = statistics.features();
  const double rounding = std::max(16 * statistics.error(target, options.intercept),
                                   1e-30 * statistics.cross(target, target, false).hi);
  const bool explained = !options.newton_step && sums.total <= rounding;
  BlockOptions search = options;
  if (explained) {
    search.max_steps = 0;
    for (EigenDecomposition& variance : prior.start) std::ranges::fill(variance.values, 0);
  }
  const bool maximises = options.newton_step && !prior.components.empty();
  const Problem problem{sums,
                        prior.components,
                        fit.contrasts,
                        options.newton_step || explained,
                        maximises ? sums.flat() - Index{options.intercept} : 0,
                        execution};
  fit.converged = true;
  Evaluation at = Search(problem, prior, search, fit).run();

  fit.coefficients = coefficients_of(sums, at, statistics.features());
  fit.blocks.resize(blocks.size());
  report_variances(sums, blocks, prior, at.variances, fit.blocks);
  account(problem, at, fit);
  for (std::size_t b = 0; b < blocks.size(); ++b) {
    const Block& block = blocks[b];
    const auto inside = [&](Index j) { return j >= block.first && j < block.first + block.size; };
    if (!block.flat) continue;
    fit.blocks[b].degrees =
        static_cast<double>(block.size - std::ranges::count_if(fit.dependent, inside));
  }
  if (explained) {
    fit.exact = true;
    fit.noise_variance = fit.squared_error = 0;
    fit.risk = -infinity;
  }
  if (options.covariance) {
    fit.covariance =
        covariance_of(problem, std::move(at), statistics.features(), fit.noise_variance);
  }
  return fit;
}

}  // namespace pacbayes
