#include "pacbayes/bounds/alarm.hpp"

#include <cmath>

#include "bounds/checks.hpp"

namespace pacbayes::bounds {
namespace {

// The weight of all starting rows after the first `rows`. It falls slowly, so late starts are
// cheap.
double weight_after(Index rows) {
  return std::log(100.0) / std::log(100.0 + static_cast<double>(rows));
}

}  // namespace

bool Alarm::watch(std::span<const double> losses, double level, double delta) {
  require(level >= 1e-100 && level < 1, "level", "between 0 and 1", level);
  check_delta(delta);
  for (const double loss : losses) check_unit("a loss", loss);
  // A steady loss wants a stake near 1, and a rare 0-1 loss that rises by a little one below level.
  decltype(wealth) stakes{};
  const auto count = static_cast<double>(stakes.size());
  for (std::size_t k = 0; k < stakes.size(); ++k) {
    stakes[k] = 0.9 * std::pow(level / 16, static_cast<double>(k) / (count - 1));
  }
  double waiting = weight_after(seen);
  for (const double loss : losses) {
    const double before = waiting;
    waiting = weight_after(++seen);
    const double excess = loss / level - 1;
    double total = 0;
    for (std::size_t k = 0; k < stakes.size(); ++k) {
      wealth[k] = (wealth[k] + (before - waiting)) * (1 + stakes[k] * excess);
      total += wealth[k];
    }
    if (delta * (total / count + waiting) >= 1) return true;
  }
  return false;
}

}  // namespace pacbayes::bounds
