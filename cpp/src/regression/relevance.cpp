// The ascent works on ridges, noise variance / prior variance. Each round makes the best exact
// changes of one ridge at a time, which add and prune columns, and then a Newton step in all.

#include "pacbayes/regression/relevance.hpp"

#include <algorithm>
#include <cmath>

#include "bounds/checks.hpp"
#include "pacbayes/algebra/dense_cholesky.hpp"
#include "pacbayes/base/errors.hpp"
#include "pacbayes/regression/evidence.hpp"
#include "regression/column_basis.hpp"

namespace pacbayes {
namespace {

constexpr double pruned = infinity;
constexpr int most_rounds = 300;
// Gains in log evidence: the least that is worth a step, a new column, a round, another start.
constexpr double least_step_gain = 1e-22;
constexpr double least_entry_gain = 1e-10;
constexpr double least_round_gain = 1e-12;
constexpr double least_start_gain = 1e-6;
// With more columns than rows, the dense start costs far more than the model that it ends in.
constexpr Index widest_redundant_start = 512;

struct Objective {
  const Regression& regression;
  std::optional<double> noise;  // in the scaled units
  // Added to every misfit when an exact fit exists, so that the maximum stays finite.
  double floor;
};

struct Step {
  Index column = -1;
  double ridge = pruned;
  double gain = 0;
};

class Ascent {
 public:
  Ascent(const Objective& objective, const std::vector<double>& ridges)
      : objective_(&objective), basis_(objective.regression) {
    std::vector<Index> members;
    for (Index column = 0; column < std::ssize(ridges); ++column) {
      if (ridges[column] < pruned) members.push_back(column);
    }
    basis_.assign(std::move(members), ridges);
  }

  void climb() {
    for (int round = 0; round < most_rounds; ++round) {
      const double gain = step_greedily();
      if (gain + step_jointly() < least_round_gain) return;
    }
  }

  // This one's log evidence minus the other's.
  double gain_over(const Ascent& other) const {
    return (other.occam_factor() - occam_factor()) / 2 + fit_gain(other.misfit(), misfit());
  }

  double noise() const { return objective_->noise.value_or(misfit().hi / contrasts()); }
  const ColumnBasis& basis() const { return basis_; }

  // Whether the ascent ended where only the floor keeps the noise variance above zero.
  bool reached_floor() const {
    DoubleDouble residuals = basis_.misfit();
    double parameters = 0;
    for (const Index member : basis_.members()) {
      residuals -= basis_.coefficient(member) * basis_.coefficient(member) * basis_.ridge(member);
      parameters += 1 - basis_.ridge(member) * basis_.inverse_diagonal(member).hi;
    }
    return residuals.hi <= objective_->floor || parameters > contrasts() - 1e-3;
  }

 private:
  double contrasts() const { return objective_->regression.contrasts; }
  DoubleDouble misfit() const { return basis_.misfit() + objective_->floor; }

  double occam_factor() const {
    double sum = basis_.log_determinant();
    for (const Index member : basis_.members()) sum -= std::log(basis_.ridge(member));
    return sum;
  }

  double fit_gain(DoubleDouble before, DoubleDouble after) const {
    const double change = (after - before).hi;
    if (objective_->noise) return -change / (2 * *objective_->noise);
    const bool small = std::abs(change) < before.hi / 2;
    return -contrasts() / 2 *
           (small ? std::log1p(change / before.hi) : std::log(after.hi / before.hi));
  }

  // With the other ridges fixed, the misfit is rest + explained / b and the log determinant is
  // ln b, where b = 1 + length / ridge. So the best b has a closed form.
  Step best_step(Index column) const {
    const bool member = basis_.contains(column);
    DoubleDouble length;
    DoubleDouble correlation;
    DoubleDouble without = misfit();
    if (member) {
      const DoubleDouble pivot = 1.0 / basis_.inverse_diagonal(column);
      length = pivot - basis_.ridge(column);
      correlation = basis_.coefficient(column) * pivot;
      without += correlation * basis_.coefficient(column);
    } else {
      length = basis_.unexplained(column);
      correlation = basis_.correlation(column);
    }
    if (length.hi <= objective_->regression.tolerances[column]) {
      return {column, pruned, member ? least_entry_gain : 0};
    }
    const DoubleDouble explained = correlation * correlation / length;
    DoubleDouble rest = without - explained;
    if (rest.hi < objective_->floor) rest = objective_->floor;
    const double now = member ? 1 + length.hi / basis_.ridge(column) : 1;
    const double best =
        std::max(1.0, objective_->noise ? explained.hi / *objective_->noise
                                        : (contrasts() - 1) * explained.hi / rest.hi);
    double gain = fit_gain(rest + explained / now, rest + explained / best) -
                  (best > now / 2 ? std::log1p((best - now) / now) : std::log(best / now)) / 2;
    // A column that copies a member offers the same gain as that member, which must win the tie.
    if (!member) gain = gain > least_entry_gain ? gain * (1 - 1e-6) : 0;
    if (member && best == 1) gain = std::max(gain, least_entry_gain);
    return {column, best > 1 ? length.hi / (best - 1) : pruned, gain};
  }

  double step_greedily() {
    double total = 0;
    Index revisions = 0;
    for (Index steps = 0; steps < 4 * basis_.candidates() + 16; ++steps) {
      Step best;
      for (Index column = 0; column < basis_.candidates(); ++column) {
        // The margin gives ties to the earlier column, whatever the rounding.
        if (const Step step = best_step(column); step.gain > best.gain * (1 + 1e-9)) best = step;
      }
      if (best.gain < least_step_gain) break;
      total += best.gain;
      if (!basis_.contains(best.column)) {
        basis_.add(best.column, best.ridge);
      } else if (best.ridge == pruned) {
        basis_.remove(best.column);
      } else {
        basis_.set_ridge(best.column, best.ridge);
        if (++revisions > basis_.size() + 8) break;
      }
    }
    return total;
  }

  // The gradient, and minus the Hessian, in the logarithms of the members' prior variances.
  std::pair<std::vector<double>, Matrix> derivatives() const {
    const Index size = basis_.size();
    Matrix weights(size, size);
    std::vector<double> scores(size);
    for (Index a = 0; a < size; ++a) {
      const Index member = basis_.members()[a];
      const double root = std::sqrt(basis_.ridge(member));
      for (Index i = 0; i < size; ++i) {
        weights(a, i) = root * basis_.vector(i).hi[basis_.weight_entry(member)];
      }
      scores[a] = root * basis_.coefficient(member).hi / std::sqrt(noise());
    }
    const double profiling = objective_->noise ? 0 : 1 / (2 * contrasts());
    std::vector<double> gradient(size);
    Matrix curvature(size, size);
    for (Index a = 0; a < size; ++a) {
      checkpoint();
      double shared = 0;
      for (Index b = 0; b <= a; ++b) {
        shared = dot(weights.row(a), weights.row(b), size);
        const double product = scores[a] * scores[b];
        curvature(a, b) = -shared * (shared / 2 + product) - profiling * product * product;
      }
      const double second_moment = shared + scores[a] * scores[a];
      gradient[a] = (second_moment - 1) / 2;
      curvature(a, a) += second_moment / 2;
    }
    return {std::move(gradient), std::move(curvature)};
  }

  double step_jointly() {
    constexpr double longest_step = 4;
    constexpr double rounding = 1e-11;
    const auto [gradient, curvature] = derivatives();
    double damping = 1e-10;
    for (int attempt = 0; attempt < 11; ++attempt, damping *= 10) {
      Matrix damped = curvature;
      for (Index a = 0; a < damped.rows(); ++a) damped(a, a) += damping;
      const auto cholesky = DenseCholesky::factorise(std::move(damped), 0);
      if (!cholesky) continue;
      const std::vector<double> step = cholesky->solve(gradient);
      double length = 0;
      for (const double change : step) length = std::max(length, std::abs(change));
      if (length < 1e-12) break;
      std::vector<double> ridges(basis_.candidates(), pruned);
      for (Index a = 0; a < basis_.size(); ++a) {
        const Index member = basis_.members()[a];
        ridges[member] =
            basis_.ridge(member) * std::exp(-step[a] * std::min(1.0, longest_step / length));
      }
      Ascent moved(*objective_, ridges);
      const double gain = moved.gain_over(*this);
      if (gain > -rounding) {
        *this = std::move(moved);
        return gain > rounding ? gain : 0;
      }
      if (damping > 0.01) break;
      damping = std::max(damping, 1e-4);
    }
    return 0;
  }

  const Objective* objective_;
  ColumnBasis basis_;
};

// The ridges of the "scaled" prior at its maximum, or nothing if that keeps no column.
std::optional<std::vector<double>> common_ridges(const Statistics& statistics,
                                                 const Regression& regression, bool centred,
                                                 std::optional<double> noise_variance) {
  const Index features = regression.features();
  if (features > std::max(regression.equations.rank_limit(), widest_redundant_start)) return {};
  const Spectrum spectrum =
      decompose(regression.equations, standardising_scales(statistics, centred), Execution{1});
  const double ratio = Evidence(spectrum, regression.response - features, regression.contrasts)
                           .maximise(std::nullopt, noise_variance)
                           .ratio();
  if (ratio == 0) return {};
  std::vector<double> ridges(features, pruned);
  for (Index column = 0; column < features; ++column) {
    if (spectrum.scales[column] == 0) continue;
    const double root = regression.equations.unit(column) / spectrum.scales[column] / ratio;
    ridges[column] = std::max(root * root, 1e3 * regression.tolerances[column]);
  }
  return ridges;
}

double least_misfit(const Regression& regression, const std::vector<double>& priority) {
  return pivoted_cholesky(regression.equations, priority)
      .residuals[regression.response - regression.features()];
}

}  // namespace

Relevance maximise_relevance(const Statistics& statistics, Index target, bool fit_intercept,
                             std::optional<double> noise_variance, const Execution& execution) {
  if (noise_variance) bounds::check_positive("noise_variance", *noise_variance);
  const Regression regression(statistics, target, fit_intercept);
  const Index features = regression.features();
  Relevance result{std::vector<double>(features), noise_variance.value_or(0)};
  if (regression.total() == 0 || regression.contrasts <= 0) return result;

  const double unit = regression.equations.unit(regression.response);
  const double tolerance = regression.tolerances[regression.response];
  const double residual = least_misfit(regression, std::vector<double>(features, 1.0));
  Objective objective{regression, std::nullopt, residual > 0 ? residual * 1e-17 : tolerance};
  if (noise_variance) {
    objective.noise = std::max(*noise_variance * unit * unit, tolerance / regression.contrasts);
  }

  std::vector<Ascent> ascents{{objective, std::vector<double>(features, pruned)}};
  if (const auto ridges = common_ridges(statistics, regression, fit_intercept, noise_variance)) {
    ascents.emplace_back(objective, *ridges);
  }
  parallel_for(features > 32 ? execution : Execution{1}, std::ssize(ascents),
               [&](Index start, int) { ascents[start].climb(); });
  const Ascent& best = ascents.back().gain_over(ascents.front()) > least_start_gain
                           ? ascents.back()
                           : ascents.front();

  std::vector<double> kept(features);
  for (const Index member : best.basis().members()) {
    const double deviation =
        std::sqrt(best.noise() / best.basis().ridge(member)) * regression.coefficient_unit(member);
    result.prior_variances[member] = deviation * deviation;
    if (!std::isnormal(result.prior_variances[member])) {
      throw NumericalError("the prior variance of column " + std::to_string(member) +
                           " does not fit in a double: rescale that column or the target");
    }
    kept[member] = 1;
  }
  if (!noise_variance) {
    const bool exact = residual == 0 && best.reached_floor() && least_misfit(regression, kept) == 0;
    result.noise_variance = exact ? 0 : best.noise() / unit / unit;
  }
  return result;
}

}  // namespace pacbayes
