#include "pacbayes/certify/margin.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/classification.hpp"
#include "pacbayes/algebra/minimise.hpp"
#include "pacbayes/base/errors.hpp"
#include "pacbayes/bounds/bounds.hpp"
#include "pacbayes/linear/linear_model.hpp"

namespace pacbayes {
namespace {

// The deterministic classifier whose score is the unit weight vector times (x, constant).
LinearModel unit_classifier(std::span<const double> coefficients, double intercept,
                            double constant) {
  require(constant >= 0 && constant < 1e150, "intercept_scaling", "from 0 to 1e150", constant);
  require(constant > 0 || intercept == 0, "intercept_scaling",
          "positive for a model with an intercept", constant);
  std::vector<double> weights(coefficients.begin(), coefficients.end());
  weights.push_back(intercept == 0 ? 0.0 : intercept / constant);
  double norm = 0;
  for (const double weight : weights) norm = std::hypot(norm, weight);
  for (double& weight : weights) weight /= norm > 0 ? norm : 1.0;
  weights.back() *= constant;
  return {std::vector<double>(coefficients.size()), weights};
}

}  // namespace

std::vector<double> normalised_margins(std::span<const double> coefficients, double intercept,
                                       double constant, const Rows& x, const Rows& labels,
                                       const Execution& execution) {
  require_one_per_row(labels, x, "y");
  const LinearModel classifier = unit_classifier(coefficients, intercept, constant);
  std::vector<double> margins(x.size());
  for_each_block(classifier, x, execution, [&](ModelBlock& block, Index begin) {
    const Panel& design = block.design().dense();
    Panel label_panel(1);
    label_panel.load(labels, begin, design.size());
    double* squares = block.variances();
    for (Index j = 0; j + 1 < design.columns(); ++j) {
      kernels::classification().add_squares(design.column(j), squares, design.padded_size());
    }
    for (Index i = 0; i < design.size(); ++i) {
      block.design().for_each_entry(i, [&](Index, double value) { squares[i] += value * value; });
      const double score = (2 * label_panel.column(0)[i] - 1) * block.means()[i];
      const double square = squares[i] + constant * constant;
      if (score == 0) continue;
      if (!std::isnormal(square)) {
        throw LocatedError("the values are too large or too small to square", "X", begin + i, {});
      }
      margins[begin + i] = score / std::sqrt(square);
    }
  });
  return margins;
}

double margin_errors(std::span<const double> margins, double scale) {
  return kernels::classification().margin_error(margins.data(), std::ssize(margins), scale);
}

double best_margin_scale(std::span<const double> margins, double rows, double delta) {
  require(!margins.empty(), "the number of rows", "positive", 0);
  const auto bound = [&](double log_scale) {
    checkpoint();
    const double scale = std::exp(log_scale);
    const double risk = margin_errors(margins, scale) / static_cast<double>(margins.size());
    return bounds::seeger(std::min(risk, 1.0), margin_divergence(scale), rows, delta);
  };
  // Past `high` the divergence alone takes the bound over 1 - 1/e, which is worse than a coin.
  constexpr double low = -7;
  constexpr double spacing = 0.25;
  const double high = std::log(2 * rows + 20) / 2;
  double start = low;
  double least = bound(low);
  for (int i = 1; low + i * spacing < high; ++i) {
    const double value = bound(low + i * spacing);
    if (value < least) least = value, start = low + i * spacing;
  }
  return std::exp(minimise_scalar(bound, {start, spacing, low, high, 1e-4}));
}

}  // namespace pacbayes
