#include <exception>
#include <iostream>
#include <pacbayes/posterior.hpp>

int main() try {
  const double x[] = {0, 1, 2, 3, 4}, y[] = {1, 3, 2, 5, 4};
  pacbayes::Statistics statistics;
  statistics.update(pacbayes::Rows::row_major(x, 5, 1), pacbayes::Rows::row_major(y, 5, 1));

  const pacbayes::Posterior posterior(statistics, {});
  const pacbayes::TargetFit& fit = posterior.target(0);
  std::cout << "slope " << fit.coefficients[0] << ", log evidence " << fit.terms.log_evidence
            << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
