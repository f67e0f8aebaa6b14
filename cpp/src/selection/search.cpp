// A Gibbs sampler on subsets. A scan redraws each group's membership in turn, and then exchanges
// one member for any outsider, which moves between near copies. Several chains give the standard
// errors, and the share of one chain's draws that the others also met gives the total evidence.

#include <cmath>
#include <map>
#include <random>

#include "selection/subsets.hpp"

namespace pacbayes::selection {
namespace {

constexpr Index chain_count = 8;
constexpr Index fewest_revisits = 25;

// A subset that can change a group at a time, and its score.
class State {
 public:
  State(const Scorer& scorer, const SubsetSpace& space)
      : scorer_(scorer),
        space_(space),
        columns_(first_columns(scorer.regression().features())),
        basis_(scorer.regression()),
        included_(space.size()),
        fit_(scorer.score(basis_, columns_)) {}

  bool includes(Index group) const { return included_[group]; }
  Index size() const { return size_; }

  Entry entry() const {
    Entry entry;
    for (Index group = 0; group < space_.size(); ++group) {
      if (includes(group)) entry.subset.push_back(group);
    }
    entry.score = scorer_.finite_offset() + fit_ + space_.log_prior(entry.subset);
    return entry;
  }

  // The log posterior odds of the subset with this group flipped against this subset.
  double log_odds_of_flip(Index group) {
    const Index step = includes(group) ? -1 : 1;
    const double prior_odds =
        static_cast<double>(step) * (space_.log_in[group] - space_.log_out[group]) +
        (space_.log_size[size_ + step] - space_.log_size[size_]);
    return prior_odds > impossible ? prior_odds + evidence_gain(group) : impossible;
  }

  void flip(Index group) {
    included_[group] = !included_[group];
    size_ += includes(group) ? 1 : -1;
    if (includes(group)) {
      for (const Index column : space_.groups[group]) enter(column);
    } else {
      for (const Index column : space_.groups[group]) {
        if (basis_.contains(column)) basis_.remove(column);
        std::erase(dependent_, column);
      }
      for (const Index column : std::exchange(dependent_, {})) enter(column);
    }
    fit_ = scorer_.score(basis_, columns_);
  }

 private:
  void enter(Index column) {
    if (!scorer_.admits(column) || scorer_.regression().equations(column, column).hi == 0) return;
    if (basis_.accepts(column, scorer_.ridge(column))) {
      basis_.add(column, scorer_.ridge(column));
    } else {
      dependent_.push_back(column);
    }
  }

  double evidence_gain(Index group) {
    const Index column = space_.groups[group].front();
    const bool leaving = basis_.contains(column);
    if (space_.groups[group].size() > 1 || (leaving && !dependent_.empty())) {
      const double before = fit_;
      flip(group);
      const double after = fit_;
      flip(group);
      return after - before;
    }
    const DoubleDouble misfit = basis_.misfit();
    const double score = scorer_.fit_score(misfit.hi);
    if (leaving) {
      const double pivot = 1 / basis_.inverse_diagonal(column).hi;
      const double weight = basis_.coefficient(column).hi;
      return scorer_.fit_score(misfit.hi + weight * pivot * weight) - score +
             scorer_.penalty(column, pivot);
    }
    const double ridge = scorer_.ridge(column);
    if (includes(group) || !scorer_.admits(column) || !basis_.accepts(column, ridge)) return 0;
    const DoubleDouble pivot = basis_.unexplained(column) + ridge;
    const DoubleDouble correlation = basis_.correlation(column);
    const double rest = (misfit * pivot - correlation * correlation).hi / pivot.hi;
    return scorer_.fit_score(std::max(rest, 0.0)) - score - scorer_.penalty(column, pivot.hi);
  }

  const Scorer& scorer_;
  const SubsetSpace& space_;
  ColumnSet columns_;
  ColumnBasis basis_;
  ColumnSet dependent_;  // columns of the subset that add nothing to the basis
  std::vector<bool> included_;
  Index size_ = 0;
  double fit_;
};

struct Visits {
  double score = impossible;
  Index draws = 0;
};

struct Sample {
  std::map<std::vector<Index>, Visits> models;  // a model met outside sampling has no draws
  std::vector<double> inclusion;                // of each group, from its conditional probabilities
};

std::mt19937_64 generator_of(std::uint64_t seed, Index chain) {
  std::seed_seq seeds{seed & 0xffffffff, seed >> 32, static_cast<std::uint64_t>(chain)};
  return std::mt19937_64(seeds);
}

class Sampler {
 public:
  Sampler(const Scorer& scorer, const SubsetSpace& space, std::uint64_t seed, Index chain)
      : state_(scorer, space), generator_(generator_of(seed, chain)) {
    sample_.inclusion.resize(space.size());
    for (Index group = 0; group < space.size(); ++group) {
      if (space.log_out[group] == impossible) {
        state_.flip(group);
      } else if (space.log_in[group] > impossible) {
        free_.push_back(group);
      }
    }
    // Each chain starts with more groups than the last, so a stuck one disagrees with the others.
    const double most = std::min(scorer.regression().contrasts / 4, 64.0);
    const double chance = static_cast<double>(chain) / (chain_count - 1) *
                          std::min(1.0, most / static_cast<double>(free_.size() + 1));
    for (const Index group : free_) {
      if (uniform() < chance && space.log_size[state_.size() + 1] > impossible) state_.flip(group);
    }
  }

  Sample run(Index scans) && {
    for (Index scan = -scans / 4 - 10; scan < scans; ++scan) {
      checkpoint();
      shuffle();
      for (const Index group : free_) {
        const double chance = 1 / (1 + std::exp(-state_.log_odds_of_flip(group)));
        if (scan >= 0) sample_.inclusion[group] += state_.includes(group) ? 1 - chance : chance;
        if (uniform() < chance) state_.flip(group);
      }
      exchange();
      record(state_.entry(), scan >= 0 ? 1 : 0);
    }
    for (double& sum : sample_.inclusion) sum /= static_cast<double>(scans);
    for (Index group = 0; group < std::ssize(sample_.inclusion); ++group) {
      if (state_.includes(group) && !std::ranges::count(free_, group)) sample_.inclusion[group] = 1;
    }
    climb();
    return std::move(sample_);
  }

 private:
  // The standard library's distributions differ between platforms.
  double uniform() { return static_cast<double>(generator_() >> 11) * 0x1p-53; }
  Index below(Index count) { return static_cast<Index>(uniform() * static_cast<double>(count)); }

  void shuffle() {
    for (Index i = std::ssize(free_) - 1; i > 0; --i) std::swap(free_[i], free_[below(i + 1)]);
  }

  void record(Entry entry, Index draws) {
    Visits& visits = sample_.models[entry.subset];
    visits.score = entry.score;
    visits.draws += draws;
    if (entry.score > best_.score) best_ = std::move(entry);
  }

  void exchange() {
    std::vector<Index> members;
    for (const Index group : free_) {
      if (state_.includes(group)) members.push_back(group);
    }
    if (members.empty()) return;
    Index chosen = members[below(std::ssize(members))];
    state_.flip(chosen);
    double total = impossible;
    for (const Index group : free_) {
      if (state_.includes(group)) continue;
      const double odds = state_.log_odds_of_flip(group);
      if (odds < total - 40) continue;
      total = log_sum(total, odds);
      if (uniform() < std::exp(odds - total)) chosen = group;
    }
    state_.flip(chosen);
  }

  // In a large space the best model is seldom drawn. So climb from the best draw, and record the
  // summit with its neighbours.
  void climb() {
    for (const bool wanted : {false, true}) {
      for (const Index group : free_) {
        const bool in_best = std::ranges::binary_search(best_.subset, group);
        if (in_best == wanted && state_.includes(group) != wanted) state_.flip(group);
      }
    }
    for (std::size_t step = 0; step <= 2 * free_.size(); ++step) {
      const Entry here = state_.entry();
      record(here, 0);
      std::vector<std::pair<double, Index>> flips;
      flips.reserve(free_.size());
      for (const Index group : free_) flips.emplace_back(state_.log_odds_of_flip(group), group);
      if (flips.empty()) return;
      if (const auto [odds, group] = std::ranges::max(flips); odds > 1e-9) {
        state_.flip(group);
        continue;
      }
      for (const auto& [odds, group] : flips) {
        if (odds == impossible) continue;
        Entry neighbour{here.score + odds, 0, here.subset};
        if (std::erase(neighbour.subset, group) == 0) {
          neighbour.subset.insert(std::ranges::upper_bound(neighbour.subset, group), group);
        }
        record(std::move(neighbour), 0);
      }
      return;
    }
  }

  State state_;
  std::mt19937_64 generator_;
  std::vector<Index> free_;  // the groups that the prior does not decide
  Sample sample_;
  Entry best_;
};

struct Pooled {
  double score = impossible;
  Index draws = 0;
  Index chains = 0;  // how many chains met the model
};

// A chain's draws fall among the models that the other chains met about as often as those models'
// share of the total, and their own total is known.
void estimate_total(const std::map<std::vector<Index>, Pooled>& pool, Index scans, Survey& survey) {
  std::vector<double> scores;
  std::vector<double> offered;
  Index revisits = 0;
  for (const auto& [subset, model] : pool) {
    const bool shared = model.chains > 1;
    scores.push_back(model.score);
    offered.push_back(model.score + std::log(shared ? chain_count : chain_count - 1));
    if (shared) revisits += model.draws;
  }
  survey.log_computed = log_sum(scores);
  survey.normalised = revisits >= std::min(fewest_revisits, scans * chain_count / 2);
  const double rate =
      static_cast<double>(std::max<Index>(revisits, 1)) / static_cast<double>(scans);
  survey.log_total = std::max(survey.log_computed, log_sum(offered) - std::log(rate));
}

void estimate_inclusion(const std::vector<Sample>& samples, const SubsetSpace& space,
                        Survey& survey) {
  survey.inclusion_errors.resize(survey.mixture.inclusion.size());
  for (Index group = 0; group < space.size(); ++group) {
    double mean = 0;
    for (const Sample& sample : samples) mean += sample.inclusion[group] / chain_count;
    double squares = 0;
    for (const Sample& sample : samples) squares += std::pow(sample.inclusion[group] - mean, 2);
    for (const Index column : space.groups[group]) {
      survey.mixture.inclusion[column] = mean * survey.mixture.weight.hi;
      survey.inclusion_errors[column] = std::sqrt(squares / (chain_count * (chain_count - 1)));
    }
  }
}

}  // namespace

Survey search_subsets(const Problem& problem, const SubsetSpace& space, Index kept) {
  const Index default_scans = std::clamp<Index>(1'000'000 / (space.size() + 1), 1'000, 16'000);
  const Index scans = ceil_divide(problem.options.scans.value_or(default_scans), chain_count);
  const Scorer scorer = problem.scorer(0);
  std::vector<Sample> samples(chain_count);
  parallel_for(problem.execution, chain_count, [&](Index chain, int) {
    samples[chain] = Sampler(scorer, space, problem.options.seed, chain).run(scans);
  });

  std::map<std::vector<Index>, Pooled> pool;
  for (Sample& sample : samples) {
    for (const auto& [subset, visits] : std::exchange(sample.models, {})) {
      Pooled& model = pool[subset];
      model = {visits.score, model.draws + visits.draws, model.chains + 1};
    }
  }
  Leaders leaders(kept);
  std::vector<Chain> drawn;
  std::vector<double> weights;
  for (const auto& [subset, model] : pool) {
    if (model.score >= leaders.threshold()) leaders.offer({model.score, 0, subset});
    if (model.draws == 0) continue;
    const ColumnSet columns = space.columns(subset);
    drawn.push_back({columns, {std::ssize(columns)}, 0});
    weights.push_back(static_cast<double>(model.draws) / static_cast<double>(scans * chain_count));
  }

  Survey survey{mix_chains(problem, drawn, weights),
                {leaders.entries().begin(), leaders.entries().end()},
                impossible,
                impossible,
                {}};
  estimate_total(pool, scans, survey);
  estimate_inclusion(samples, space, survey);
  return survey;
}

}  // namespace pacbayes::selection
