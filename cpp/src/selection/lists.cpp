#include "selection/lists.hpp"

#include <cmath>
#include <numeric>

#include "selection/null_space.hpp"

namespace pacbayes::selection {
namespace {

constexpr double negligible_weight = 1e-40;
constexpr double full_digits = 16;
// Wider posteriors may call the host's LAPACK, which has its own threads.
constexpr Index widest_threaded_posterior = 32;

ColumnSet prefix(const Chain& chain, Index size) {
  return {chain.columns.begin(), chain.columns.begin() + size};
}

// Walks along a chain whose variances are given, a column at a time.
class Walk {
 public:
  Walk(const Problem& problem, const Chain& chain)
      : chain_(&chain),
        scorer_(problem.scorer(chain.setting)),
        basis_(problem.regression, chain.columns),
        null_space_(problem.regression, chain.columns) {}

  const Scorer& scorer() const { return scorer_; }
  const ColumnBasis& basis() const { return basis_; }
  Index nullity() const { return null_space_.size(); }

  // The posterior mean, with an entry for each of the chain's columns.
  ExtendedVector mean() const {
    ExtendedVector mean(basis_.candidates());
    for (const Index member : basis_.members()) {
      mean.set(member, basis_.coefficient(member) * scorer_.shrinkage());
    }
    null_space_.project(mean, nullity());
    return mean;
  }

  // Likewise the weights of basis vector i, as they were at an earlier nullity.
  ExtendedVector direction(Index i, Index nullity) const {
    ExtendedVector weights(basis_.candidates());
    for (const Index member : basis_.members()) {
      weights.set(member, basis_.vector(i)[basis_.weight_entry(member)]);
    }
    null_space_.project(weights, nullity);
    return weights;
  }

  void advance(Index size) {
    for (; size_ < size; ++size_) {
      const Index column = chain_->columns[size_];
      if (!scorer_.admits(column)) continue;
      if (basis_.accepts(size_, scorer_.ridge(column))) {
        basis_.add(size_, scorer_.ridge(column));
        const ExtendedVector& added = basis_.vector(basis_.size() - 1);
        pivot_error_ =
            std::max(pivot_error_,
                     error_of([&](Index member) { return added[basis_.weight_entry(member)]; }));
      } else {
        dependent_.push_back(column);
        // With a ridge the column does have a posterior, but rounding hides it.
        if (scorer_.ridge(column) > 0) pivot_error_ = 1;
        if (scorer_.ridge(column) == 0) null_space_.add(basis_, size_);
      }
    }
  }

  Fit fit() const {
    Fit fit;
    fit.model.columns = prefix(*chain_, size_);
    scorer_.describe(basis_, chain_->columns, size_, fit.model);
    fit.score = scorer_.finite_offset() + scorer_.score(basis_, chain_->columns);
    const Regression& regression = scorer_.regression();
    if (nullity() > 0) {
      const ExtendedVector shortest = mean();
      for (Index a = 0; a < size_; ++a) {
        fit.model.coefficients[a] =
            shortest.hi[a] * regression.coefficient_unit(chain_->columns[a]);
      }
    }
    const double misfit_error = regression.equations.error(regression.response) +
                                error_of([&](Index member) { return basis_.coefficient(member); });
    const double score_error = misfit_error * scorer_.sensitivity(basis_.misfit().hi);
    fit.digits = std::clamp(-std::log10(std::max(pivot_error_, score_error / regression.contrasts)),
                            0.0, full_digits);
    fit.dependent = dependent_;
    return fit;
  }

 private:
  // What the statistics' rounding does to the squared length of a combination of the members.
  template <class Weight>
  double error_of(const Weight& weight) const {
    double sum = 0;
    for (const Index member : basis_.members()) {
      const double error = scorer_.regression().equations.error(chain_->columns[member]);
      sum += weight(member).hi * error * weight(member).hi;
    }
    return sum;
  }

  const Chain* chain_;
  Scorer scorer_;
  ColumnBasis basis_;
  NullSpace null_space_;
  Index size_ = 0;
  double pivot_error_ = 0;
  ColumnSet dependent_;
};

void count_model(Mixture& mixture, Index size, double weight, double noise) {
  mixture.weight += weight;
  mixture.noise += weight * noise;
  for (Index a = 0; a < size; ++a) mixture.inclusion[a] += weight;
}

void mix_walk(const Problem& problem, const Chain& chain, std::span<const double> weights,
              Mixture& total) {
  Walk walk(problem, chain);
  const ColumnBasis& basis = walk.basis();
  const double shrinkage = walk.scorer().shrinkage();
  Mixture mixture(basis.candidates());
  // A basis vector adds its square to the covariance of every model that has it. The squares wait
  // for as long as the models have one null space.
  std::vector<double> variances;
  Index nullity = 0, size = 0;
  const auto add_covariances = [&] {
    for (Index a = 0; a < std::ssize(variances); ++a) {
      checkpoint();
      mixture.add_square(variances[a], walk.direction(a, nullity), 0,
                         nullity > 0 ? size : basis.members()[a] + 1);
    }
    variances.clear();
  };
  for (Index model = 0; model < std::ssize(weights); ++model) {
    if (weights[model] < negligible_weight) continue;
    walk.advance(chain.sizes[model]);
    if (walk.nullity() > nullity) add_covariances();
    nullity = walk.nullity();
    size = chain.sizes[model];
    const double noise = walk.scorer().noise(basis.misfit().hi);
    count_model(mixture, size, weights[model], noise);
    variances.resize(basis.size());
    for (double& variance : variances) variance += weights[model] * noise * shrinkage;
    const ExtendedVector mean = walk.mean();
    mixture.first.add_multiple(0, weights[model], mean, 0, size);
    mixture.add_square(weights[model], mean, 0, size);
  }
  add_covariances();
  total.add(mixture, chain.columns);
}

// The posterior of one model with variances to fit. The empty model gets a column of zeros.
Posterior tuned_posterior(const Problem& problem, ColumnSet columns, Index setting) {
  if (columns.empty()) columns.push_back(-1);
  PosteriorOptions options;
  options.prior = problem.options.prior;
  options.prior_variance = problem.settings[setting].prior_variance;
  options.noise_variance = problem.settings[setting].noise_variance;
  options.fit_intercept = problem.options.fit_intercept;
  return {problem.statistics.remap(columns, {&problem.regression.response, 1}), options,
          Execution{1}};
}

Fit fit_tuned(const Problem& problem, const Chain& chain, Index size) {
  const Posterior posterior = tuned_posterior(problem, prefix(chain, size), chain.setting);
  const TargetFit& target = posterior.target(0);
  Fit fit;
  fit.model.columns = prefix(chain, size);
  fit.model.terms = target.terms;
  fit.model.variances = target.variances;
  if (problem.options.prior == Prior::ard) {
    const std::vector<double> variances = target.prior_variances();
    fit.model.variances.prior =
        std::reduce(variances.begin(), variances.end()) / static_cast<double>(variances.size());
  }
  fit.model.coefficients.assign(target.coefficients.begin(), target.coefficients.begin() + size);
  fit.score = target.terms.log_evidence;
  fit.digits = target.digits;
  return fit;
}

void mix_tuned(const Problem& problem, const Chain& chain, Index size, double weight,
               Mixture& total) {
  const ColumnSet columns = prefix(chain, size);
  const Posterior posterior = tuned_posterior(problem, columns, chain.setting);
  const TargetFit& target = posterior.target(0);
  const Regression& regression = problem.regression;
  const double unit = regression.equations.unit(regression.response);
  Mixture mixture(size);
  count_model(mixture, size, weight, target.variances.noise * unit * unit);
  ExtendedVector vector(size);
  const auto add_square = [&](const double* values) {
    for (Index a = 0; a < size; ++a) {
      vector.set(a, values[a] / regression.coefficient_unit(columns[a]));
    }
    mixture.add_square(weight, vector, 0, size);
  };
  const LinearModel model = posterior.model(0, true);
  for (Index i = 0; i < model.rank(); ++i) add_square(model.factor().row(i));
  add_square(target.coefficients.data());
  mixture.first.add_multiple(0, weight, vector, 0, size);
  total.add(mixture, columns);
}

// Where each chain's models start among all of them, and then their number.
std::vector<Index> first_models(std::span<const Chain> chains) {
  std::vector<Index> firsts{0};
  for (const Chain& chain : chains) firsts.push_back(firsts.back() + std::ssize(chain.sizes));
  return firsts;
}

Execution execution_for(const Problem& problem, std::span<const Chain> chains) {
  const auto wide = [](const Chain& chain) {
    return std::ssize(chain.columns) > widest_threaded_posterior;
  };
  const bool few = !problem.tuned() && chains.size() < 64;
  const bool any_wide = std::ranges::any_of(chains, wide);
  return (problem.tuned() && any_wide) || (few && !any_wide) ? Execution{1} : problem.execution;
}

}  // namespace

std::vector<Fit> fit_chains(const Problem& problem, std::span<const Chain> chains) {
  const std::vector<Index> firsts = first_models(chains);
  std::vector<Fit> fits(firsts.back());
  parallel_for(execution_for(problem, chains), std::ssize(chains), [&](Index task, int) {
    const Chain& chain = chains[task];
    Fit* fit = &fits[firsts[task]];
    if (problem.tuned()) {
      for (const Index size : chain.sizes) *fit++ = fit_tuned(problem, chain, size);
      return;
    }
    Walk walk(problem, chain);
    for (const Index size : chain.sizes) {
      walk.advance(size);
      *fit++ = walk.fit();
    }
  });
  return fits;
}

Mixture mix_chains(const Problem& problem, std::span<const Chain> chains,
                   std::span<const double> weights) {
  const Index features = problem.regression.features();
  const std::vector<Index> firsts = first_models(chains);
  // Every task holds a whole covariance, so wide problems get few.
  const Index tasks = std::min<Index>(std::ssize(chains), features > 1024 ? 2 : 16);
  const auto mix_some = [&](Index task, int) {
    Mixture mixture(features);
    for (Index position = task; position < std::ssize(chains); position += tasks) {
      checkpoint();
      const Chain& chain = chains[position];
      const auto own = weights.subspan(firsts[position], chain.sizes.size());
      if (std::ranges::max(own) < negligible_weight) continue;
      if (!problem.tuned()) {
        mix_walk(problem, chain, own, mixture);
        continue;
      }
      for (std::size_t model = 0; model < own.size(); ++model) {
        if (own[model] < negligible_weight) continue;
        mix_tuned(problem, chain, chain.sizes[model], own[model], mixture);
      }
    }
    return mixture;
  };
  Mixture total(features);
  const ColumnSet columns = first_columns(features);
  ordered_reduce(execution_for(problem, chains), tasks, mix_some,
                 [&](const Mixture& mixture) { total.add(mixture, columns); });
  return total;
}

}  // namespace pacbayes::selection
