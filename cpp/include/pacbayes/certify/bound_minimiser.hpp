// Gaussian posteriors that minimise a PAC-Bayes bound, for any GaussianLoss. The bounds hold for
// every posterior, so nothing here needs to converge to be valid.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "pacbayes/bounds/bounds.hpp"
#include "pacbayes/certify/risks.hpp"

namespace pacbayes {

// A Gaussian posterior in the coordinates where its prior is standard normal: independent, with
// these means and logarithms of standard deviations.
struct Whitened {
  std::vector<double> shift;
  std::vector<double> log_spread;

  // From the prior to this posterior.
  double kl() const;
  // ln(posterior density / prior density) at shift + spread * normals.
  double log_density_ratio(std::span<const double> normals) const;
  // The posterior as a model, from the prior as one.
  LinearModel applied_to(const LinearModel& prior) const;
};

// Some counted rows in a prior's standard coordinates, packed once for many evaluations.
class BoundMinimiser {
 public:
  struct Result {
    Whitened posterior;
    double value;  // of what was minimised
  };

  BoundMinimiser(const LinearModel& prior, const GaussianLoss& loss, const Rows& x, const Rows& y,
                 const Execution& execution = {});

  // Under the prior with its standard deviations times `spread`: the slopes of the mean loss by
  // each shift, then by each log_spread, and last the mean loss itself.
  std::vector<double> risk(const Whitened& posterior, double spread = 1) const;

  // Minimises beta * (sum of these rows' losses) + KL, with which Catoni's bound increases.
  Result minimise_catoni(double beta, double spread) const;
  // Minimises Seeger's bound on n rows, of which these are a sample.
  Result minimise_seeger(const Whitened& start, double n, double delta) const;

 private:
  // What is minimised, and its slopes, as a function of the risk and the divergence.
  using Objective = std::function<bounds::KlSlopes(double risk, double kl)>;

  Result minimise(const Objective& objective, const Whitened& start, double spread) const;

  GaussianLoss loss_;
  Index rank_;
  Index rows_;
  Execution execution_;
  // For each block: the target, the prior's mean value, and then rank_ whitened columns.
  std::vector<Panel> panels_;
};

}  // namespace pacbayes
