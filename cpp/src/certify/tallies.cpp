#include "pacbayes/certify/tallies.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <utility>

#include "kernels/betting.hpp"
#include "pacbayes/base/errors.hpp"

namespace pacbayes {
namespace {

constexpr int decades_each_way = 300;
constexpr Index most_segments = Index{1} << 24;

template <class Loss>
void require_one_each(std::span<const Loss> losses, std::span<const Index> codes) {
  if (!codes.empty() && codes.size() != losses.size()) {
    throw InputError("there must be one code for each loss");
  }
}

Index code_at(std::span<const Index> codes, std::size_t row) {
  return codes.empty() ? 0 : codes[row];
}

void add_to(LossTally& tally, double loss) {
  if (loss >= 0 && loss <= 1) [[likely]] {
    tally.counted += 1;
    tally.total += loss;
  } else {
    require(loss == uncounted, "a loss", "in [0, 1]", loss);
    tally.skipped += 1;
  }
}

void write_tally(const LossTally& tally, double* out) {
  out[0] = tally.counted + tally.skipped;
  out[1] = tally.counted;
  out[2] = tally.total;
}

}  // namespace

void SegmentSums::make_room(Index segment) {
  require(segment >= 0 && segment < most_segments, "a segment", "from 0 to 2**24",
          static_cast<double>(segment));
  if (segment < std::ssize(segments_)) return;
  Segment empty{};
  empty.products.fill(1);
  segments_.resize(segment + 1, empty);
  logs_.resize(segment + 1);
}

void SegmentSums::add(std::span<const double> losses, std::span<const Index> segments) {
  static_assert(bets.size() == kernels::bet_count &&
                sizeof(Segment) == sizeof(double) * kernels::segment_stride);
  require_one_each(losses, segments);
  for (Index row = 0, size = std::ssize(losses); row < size;) {
    row += kernels::betting().add(
        bets.data(), &losses[row], segments.empty() ? nullptr : &segments[row], size - row,
        std::ssize(segments_), reinterpret_cast<double*>(segments_.data()));
    if (row == size) break;
    const Index code = code_at(segments, row);
    make_room(code);
    Segment& segment = segments_[code];
    if (!(losses[row] >= 0 && losses[row] <= 1)) {
      add_to(segment.tally, losses[row++]);
      continue;
    }
    // Logarithms are slow, so they wait until a product nears underflow.
    for (std::size_t k = 0; k < bets.size(); ++k) {
      logs_[code][k] += std::log(std::exchange(segment.products[k], 1.0));
    }
  }
}

void SegmentSums::count(std::span<const std::int8_t> losses, std::span<const Index> segments) {
  require_one_each(losses, segments);
  // For each segment: the rows that are not counted, the right ones and the wrong ones.
  std::vector<std::array<Index, 3>> counts;
  for (std::size_t row = 0, known = 0; row < losses.size(); ++row) {
    const Index segment = code_at(segments, row);
    const auto kind = static_cast<unsigned>(losses[row] + 1);
    if (static_cast<std::size_t>(segment) >= known || kind > 2) {
      require(kind <= 2, "a loss", "0 or 1", losses[row]);
      make_room(segment);
      counts.resize(known = segments_.size());
    }
    ++counts[segment][kind];
  }
  for (std::size_t segment = 0; const auto& [skipped, right, wrong] : counts) {
    LossTally& tally = segments_[segment++].tally;
    tally.skipped += static_cast<double>(skipped);
    tally.counted += static_cast<double>(right + wrong);
    tally.total += static_cast<double>(wrong);
  }
}

Matrix SegmentSums::table() const {
  Matrix table(std::ssize(segments_), 3 + kernels::bet_count);
  for (Index row = 0; row < table.rows(); ++row) {
    write_tally(segments_[row].tally, table.row(row));
    for (Index k = 0; k < kernels::bet_count; ++k) {
      table(row, 3 + k) = logs_[row][k] + std::log(segments_[row].products[k]);
    }
  }
  return table;
}

std::size_t CellSums::Hash::operator()(const Key& key) const noexcept {
  std::uint64_t hash = 0;
  for (const Index part : key) hash = hash * 0x9E3779B97F4A7C15U + static_cast<std::uint64_t>(part);
  return hash;
}

void CellSums::add(std::span<const double> losses, std::span<const Index> segments,
                   std::span<const Index> groups, std::span<const Index> steps) {
  for (const auto codes : {segments, groups, steps}) require_one_each(losses, codes);
  for (std::size_t row = 0; row < losses.size(); ++row) {
    add_to(cells_[{code_at(segments, row), code_at(groups, row), code_at(steps, row)}],
           losses[row]);
  }
}

Matrix CellSums::table() const {
  std::vector<std::pair<Key, LossTally>> cells(cells_.begin(), cells_.end());
  std::ranges::sort(cells, {}, &std::pair<Key, LossTally>::first);
  Matrix table(std::ssize(cells), 6);
  for (Index row = 0; const auto& [key, tally] : cells) {
    for (Index k = 0; k < 3; ++k) table(row, k) = static_cast<double>(key[k]);
    write_tally(tally, table.row(row++) + 3);
  }
  return table;
}

DecimalGrid::DecimalGrid(int digits) : digits_(digits) {
  require(digits >= 1 && digits <= 8, "digits", "from 1 to 8", digits);
  for (int k = 1; k < digits; ++k) first_ *= 10;
  per_decade_ = 9 * first_;
  for (int k = 0; k <= decades_each_way + digits; ++k) {
    powers_.push_back(std::stod("1e" + std::to_string(k)));
  }
}

double DecimalGrid::value(Index step) const {
  if (step == 0) return 0;
  const double sign = step < 0 ? -1 : 1;
  const Index place = step < 0 ? -(step + 1) : step - 1;
  if (place > per_decade_ * 2 * decades_each_way) {
    return sign * std::numeric_limits<double>::infinity();
  }
  const Index exponent = place / per_decade_ - decades_each_way - (digits_ - 1);
  const double whole = sign * static_cast<double>(first_ + place % per_decade_);
  // Dividing by an exact power gives the double nearest to the decimal; multiplying may not.
  return exponent < 0 ? whole / powers_[-exponent] : whole * powers_[exponent];
}

Index DecimalGrid::step_above(double number) const {
  require(!std::isnan(number), "a value", "a number", number);
  if (number == 0) return 0;
  const double size = std::clamp(std::abs(number), 1e-300, 1e300);
  const auto decade = static_cast<Index>(std::floor(std::log10(size)));
  const double leading = decade < 0 ? size * powers_[-decade] : size / powers_[decade];
  Index step = (decade + decades_each_way) * per_decade_ + 1 +
               static_cast<Index>((leading - 1) * static_cast<double>(first_));
  if (number < 0) step = -step;
  // That guess is within a step or two. The values themselves decide.
  while (value(step) < number) ++step;
  while (std::isfinite(value(step - 1)) && value(step - 1) >= number) --step;
  return step - static_cast<Index>(value(step - 1) >= number);
}

}  // namespace pacbayes
