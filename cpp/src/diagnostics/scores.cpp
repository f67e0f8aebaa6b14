#include "pacbayes/diagnostics/scores.hpp"

#include <algorithm>
#include <cmath>

#include "pacbayes/base/errors.hpp"

namespace pacbayes::diagnostics {
namespace {

constexpr Index most_segments = Index{1} << 20;

void require_size(std::size_t rows, std::initializer_list<std::size_t> sizes) {
  for (const std::size_t size : sizes) {
    if (size != 0 && size != rows) throw InputError("there must be one value for each row");
  }
}

double weight_at(Values weights, std::size_t row) {
  const double weight = weights.empty() ? 1 : weights[row];
  if (weight >= 0 && weight < infinity) return weight;
  throw LocatedError("a weight must be finite and not negative", "sample_weight",
                     static_cast<Index>(row), {});
}

template <class Tally>
Index segment_at(Codes segments, std::size_t row, std::vector<Tally>& tallies) {
  const Index segment = segments.empty() ? 0 : segments[row];
  if (static_cast<std::size_t>(segment) >= tallies.size()) {
    require(segment >= 0 && segment < most_segments, "a segment", "from 0 to 2**20",
            static_cast<double>(segment));
    tallies.resize(segment + 1);
  }
  return segment;
}

}  // namespace

void ErrorSums::add(const Answers& answers, Codes segments) {
  const auto& [y, predictions, lower, upper, log_losses, weights] = answers;
  require_size(y.size(), {lower.size(), log_losses.size(), weights.size(), segments.size()});
  if (predictions.size() != y.size() || upper.size() != lower.size()) {
    throw InputError("there must be one prediction for each row");
  }
  for (std::size_t row = 0; row < y.size(); ++row) {
    const double weight = weight_at(weights, row), error = predictions[row] - y[row];
    if (weight == 0) continue;
    Tally& tally = tallies_[segment_at(segments, row, tallies_)];
    tally.rows += 1;
    tally.weight += weight;
    tally.errors += weight * error;
    tally.squares += weight * error * error;
    tally.sizes += weight * std::abs(error);
    // Welford's update, under which constant targets have a variance of exactly 0.
    const double change = y[row] - tally.target_mean;
    tally.target_mean += change * (weight / tally.weight);
    tally.target_squares += weight * change * (y[row] - tally.target_mean);
    if (!log_losses.empty()) tally.log_losses += weight * log_losses[row];
    if (lower.empty()) continue;
    tally.covered += lower[row] <= y[row] && y[row] <= upper[row] ? weight : 0;
    tally.widths += weight * (upper[row] - lower[row]);
  }
}

Matrix ErrorSums::table() const {
  Matrix table(std::ssize(tallies_), 9);
  for (Index row = 0; const Tally& t : tallies_) {
    double* out = table.row(row++);
    *out++ = t.rows;
    *out++ = t.weight;
    for (const double sum :
         {t.errors, t.squares, t.sizes, t.target_squares, t.log_losses, t.covered, t.widths}) {
      *out++ = t.weight > 0 ? sum / t.weight : 0;
    }
  }
  return table;
}

void ClassSums::add(const Answers& answers, Codes segments) {
  const auto& [actual, predicted, probabilities, weights, classes] = answers;
  require_size(actual.size(), {weights.size(), segments.size()});
  if (predicted.size() != actual.size() || probabilities.size() != actual.size() * classes) {
    throw InputError("there must be one prediction for each row");
  }
  for (std::size_t row = 0; row < actual.size(); ++row) {
    const double weight = weight_at(weights, row);
    if (weight == 0) continue;
    const Index segment = segment_at(segments, row, tallies_), truth = actual[row];
    confusion_[{segment, truth, predicted[row]}] += weight;
    Tally& tally = tallies_[segment];
    tally[0] += 1;
    if (classes == 0) continue;
    const Values chances = probabilities.subspan(row * classes, classes);
    if (!std::ranges::all_of(chances, [](double p) { return p >= 0 && p <= 1 + 1e-6; })) {
      throw LocatedError("the model's probabilities are not between 0 and 1", "X",
                         static_cast<Index>(row), {});
    }
    const bool is_known = truth >= 0 && truth < classes;
    tally[1] += is_known ? -weight * std::log(std::max(chances[truth], 0x1p-52)) : infinity;
    const Index judged = classes == 2 ? 1 : std::ranges::max_element(chances) - chances.begin();
    const auto bin = static_cast<Index>(std::ceil(chances[judged] * bins)) - 1;
    double* sums = &tally[2 + 3 * std::clamp<Index>(bin, 0, bins - 1)];
    sums[0] += weight;
    sums[1] += weight * chances[judged];
    sums[2] += truth == judged ? weight : 0;
  }
}

Matrix ClassSums::confusion() const {
  Matrix table(std::ssize(confusion_), 4);
  for (Index row = 0; const auto& [key, weight] : confusion_) {
    for (Index k = 0; k < 3; ++k) table(row, k) = static_cast<double>(key[k]);
    table(row++, 3) = weight;
  }
  return table;
}

Matrix ClassSums::table() const {
  Matrix table(std::ssize(tallies_), std::tuple_size_v<Tally>);
  for (Index row = 0; const Tally& tally : tallies_) std::ranges::copy(tally, table.row(row++));
  return table;
}

}  // namespace pacbayes::diagnostics
