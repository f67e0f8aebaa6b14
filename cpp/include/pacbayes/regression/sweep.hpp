#pragma once

#include <span>
#include <vector>

#include "pacbayes/regression/posterior.hpp"

namespace pacbayes {

// What a sweep keeps of one target's posterior on one prefix of the rows.
struct PrefixFit {
  double n_effective = 0;
  EvidenceTerms terms;
  double digits = 0;
  double noise_variance = 0;
  double intercept = 0;
  std::vector<double> coefficients;
};

// The posterior of every prefix of a stream of rows, from one pass.
class Sweep {
 public:
  explicit Sweep(const PosteriorOptions& options, Precision precision = Precision::automatic);

  // Adds a batch, and fits all the rows so far after its first stops[0], stops[1], ... rows.
  // `stops` does not decrease, and lies in [0, x.size()]. Throws as Statistics::update and
  // Posterior do, and is then left as it was. No bit of the statistics depends on the number of
  // threads.
  void update(const Rows& x, const Rows& y, const Rows* weights, std::span<const Index> stops,
              const Execution& execution = {});

  // Stop by stop, and within a stop target by target.
  const std::vector<PrefixFit>& fits() const { return fits_; }
  const Statistics& statistics() const { return statistics_; }

 private:
  PosteriorOptions options_;
  Precision precision_;
  Statistics statistics_;
  std::vector<PrefixFit> fits_;
};

}  // namespace pacbayes
