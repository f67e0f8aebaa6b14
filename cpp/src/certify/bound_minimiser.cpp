#include "pacbayes/certify/bound_minimiser.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "kernels/losses.hpp"
#include "pacbayes/algebra/minimise.hpp"
#include "pacbayes/base/errors.hpp"

namespace pacbayes {
namespace {

void require_directions(const Whitened& posterior, Index count) {
  if (std::ssize(posterior.shift) != count || std::ssize(posterior.log_spread) != count) {
    throw InputError("each direction needs one shift and one spread");
  }
}

}  // namespace

double Whitened::kl() const {
  require_directions(*this, std::ssize(shift));
  double twice = 0;
  for (std::size_t k = 0; k < shift.size(); ++k) {
    twice += shift[k] * shift[k] + (std::expm1(2 * log_spread[k]) - 2 * log_spread[k]);
  }
  return std::max(twice / 2, 0.0);
}

double Whitened::log_density_ratio(std::span<const double> normals) const {
  require_directions(*this, std::ssize(normals));
  double ratio = 0;
  for (std::size_t k = 0; k < shift.size(); ++k) {
    const double draw = shift[k] + std::exp(log_spread[k]) * normals[k];
    ratio += (draw * draw - normals[k] * normals[k]) / 2 - log_spread[k];
  }
  return ratio;
}

LinearModel Whitened::applied_to(const LinearModel& prior) const {
  require_directions(*this, prior.rank());
  Matrix factor(prior.rank(), prior.features() + 1);
  for (Index k = 0; k < prior.rank(); ++k) {
    add_multiple(std::exp(log_spread[k]), prior.factor().row(k), factor.row(k), factor.columns());
  }
  return {prior.centre(), prior.draw(shift).mean(), std::move(factor)};
}

BoundMinimiser::BoundMinimiser(const LinearModel& prior, const GaussianLoss& loss, const Rows& x,
                               const Rows& y, const Execution& execution)
    : loss_(loss), rank_(prior.rank()), rows_(x.size()), execution_(execution) {
  require_one_per_row(y, x, "y");
  require(rows_ > 0, "the number of rows", "positive", 0);
  for (Index begin = 0; begin < rows_; begin += ModelBlock::capacity) {
    panels_.emplace_back(rank_ + 2, std::min(ModelBlock::capacity, rows_ - begin));
  }
  for_each_block(prior, x, execution, [&](ModelBlock& block, Index begin) {
    Panel& panel = panels_[begin / ModelBlock::capacity];
    panel.load(y, begin, block.size());
    std::copy_n(block.means(), block.size(), panel.column(1));
    for (Index k = 0; k < rank_; ++k) {
      std::copy_n(block.whitened().column(k), block.size(), panel.column(k + 2));
    }
  });
}

std::vector<double> BoundMinimiser::risk(const Whitened& posterior, double spread) const {
  require_directions(posterior, rank_);
  std::vector<double> shifts(rank_), variances(rank_), total(2 * rank_ + 1);
  for (Index k = 0; k < rank_; ++k) {
    shifts[k] = spread * posterior.shift[k];
    variances[k] = spread * spread * std::exp(2 * posterior.log_spread[k]);
  }
  const auto add_panel = [&](const Panel& panel, std::vector<double>& sums) {
    std::array<double, ModelBlock::capacity> mean, variance, value, by_mean, by_variance;
    const Index size = panel.size(), padded = panel.padded_size();
    const kernels::Directions directions{panel.column(1) + panel.stride(), panel.stride(), rank_,
                                         padded};
    std::copy_n(panel.column(1), padded, mean.data());
    std::fill_n(variance.data(), padded, 0.0);
    kernels::losses().add_moments(directions, shifts.data(), variances.data(), mean.data(),
                                  variance.data());
    loss_.evaluate({mean.data(), variance.data(), panel.column(0), size, 0, 0, 0, value.data(),
                    by_mean.data(), by_variance.data()});
    for (Index i = size; i < padded; ++i) by_mean[i] = by_variance[i] = 0;
    kernels::losses().add_slopes(directions, by_mean.data(), by_variance.data(), sums.data(),
                                 sums.data() + rank_);
    sums.back() += kernels::losses().sum(value.data(), size);
  };
  const Index per_task = ceil_divide(1024, rank_ + 1), count = std::ssize(panels_);
  ordered_reduce(
      execution_, ceil_divide(count, per_task),
      [&](Index task, int /*worker*/) {
        checkpoint();
        std::vector<double> sums(total.size());
        for (Index p = task * per_task; p < std::min(count, (task + 1) * per_task); ++p) {
          add_panel(panels_[p], sums);
        }
        return sums;
      },
      [&](const std::vector<double>& sums) {
        add_multiple(1 / static_cast<double>(rows_), sums.data(), total.data(), std::ssize(total));
      });
  for (Index k = 0; k < rank_; ++k) {
    total[k] *= spread;
    total[rank_ + k] *= variances[k];
  }
  return total;
}

BoundMinimiser::Result BoundMinimiser::minimise(const Objective& objective, const Whitened& start,
                                                double spread) const {
  require_directions(start, rank_);
  Result now{start, 0};
  // Shifts move in units of the start's spreads, which evens out the curvature.
  const auto evaluate = [&](std::span<const double> point, std::span<double> gradient) {
    auto& [shift, log_spread] = now.posterior;
    for (Index k = 0; k < rank_; ++k) {
      shift[k] = start.shift[k] + std::exp(start.log_spread[k]) * point[k];
      log_spread[k] = start.log_spread[k] + point[rank_ + k];
    }
    const std::vector<double> slopes = risk(now.posterior, spread);
    const double kl = now.posterior.kl();
    if (!std::isfinite(slopes.back() + kl)) {
      return now.value = std::numeric_limits<double>::infinity();
    }
    const auto [value, by_risk, by_kl] = objective(std::min(slopes.back(), 1.0), kl);
    for (Index k = 0; k < rank_; ++k) {
      gradient[k] = std::exp(start.log_spread[k]) * (by_risk * slopes[k] + by_kl * shift[k]);
      gradient[rank_ + k] = by_risk * slopes[rank_ + k] + by_kl * std::expm1(2 * log_spread[k]);
    }
    return now.value = value;
  };
  std::vector<double> gradient(2 * rank_);
  evaluate(minimise_smooth(evaluate, gradient, 100, 2e-5), gradient);
  return now;
}

BoundMinimiser::Result BoundMinimiser::minimise_catoni(double beta, double spread) const {
  require(beta > 0 && std::isfinite(beta), "beta", "positive and finite", beta);
  const double by_risk = beta * static_cast<double>(rows_);
  const auto objective = [by_risk](double risk, double kl) {
    return bounds::KlSlopes{by_risk * risk + kl, by_risk, 1};
  };
  return minimise(objective, {std::vector<double>(rank_), std::vector<double>(rank_)}, spread);
}

BoundMinimiser::Result BoundMinimiser::minimise_seeger(const Whitened& start, double n,
                                                       double delta) const {
  const double least_budget = bounds::kl_budget(0, n, delta);
  const auto objective = [&](double risk, double kl) {
    bounds::KlSlopes slopes = bounds::kl_inverse_slopes(risk, least_budget + kl / n);
    slopes.by_budget /= n;
    return slopes;
  };
  // The second run measures its steps in the spreads that the first has found.
  return minimise(objective, minimise(objective, start, 1).posterior, 1);
}

}  // namespace pacbayes
