#pragma once

#include <span>
#include <vector>

namespace pacbayes {

// Student's t with any positive degrees of freedom; infinitely many give the normal distribution.
class Student {
 public:
  explicit Student(double degrees);

  double density(double z) const;
  double upper_tail(double z) const;
  // The z whose upper tail is `tail`, for 0 < tail <= 1/2.
  double upper_quantile(double tail) const;

 private:
  double degrees_;
  double peak_;  // the density at 0
};

// Finds the point with a given upper tail under mixtures of shifted and scaled copies of one t.
class MixtureQuantile {
 public:
  // `weights` sum to 1.
  MixtureQuantile(double degrees, double tail, std::vector<double> weights);

  double of_standard_component() const { return quantile_; }

  // Component k is sign * locations[k] + scales[k] * t. The scales are all positive or all zero.
  double operator()(std::span<const double> locations, std::span<const double> scales,
                    double sign) const;

 private:
  struct Point {
    double tail;
    double density;
  };

  Point at(double z) const;

  Student student_;
  double tail_;
  double quantile_;
  std::vector<double> weights_;
  std::vector<Point> table_;  // around quantile_, where nearly all the evaluations fall
};

}  // namespace pacbayes
