// pacbayes._core.bounds. Each function takes one entry a case of every argument, or one for all.

#include "pacbayes/bounds/bounds.hpp"

#include <algorithm>
#include <string>

#include "common.hpp"
#include "pacbayes/bounds/gaussian.hpp"
#include "pacbayes/bounds/unbounded.hpp"

namespace pacbayes::bounds {
namespace {

namespace py = pybind11;
using bindings::Doubles;
using bindings::WithoutGil;
using Span = std::span<const double>;

// How an argument of type T arrives from Python. An option is the same in every case.
template <class T>
struct Cases {
  using Argument = T;
  explicit Cases(T option) : option(option) {}
  T operator[](Index /*unused*/) const { return option; }
  T option;
  Index count = 1;
};

template <>
struct Cases<double> {
  using Argument = const Doubles&;
  explicit Cases(Argument array) : data(array.data()), count(array.size()) {}
  double operator[](Index i) const { return data[count == 1 ? 0 : i]; }
  const double* data;
  Index count;
};

template <>
struct Cases<Span> {
  using Argument = const Doubles&;
  explicit Cases(Argument array)
      : data(array.data()), count(array.shape(0)), size(array.shape(1)) {}
  Span operator[](Index i) const { return Span(data + (count == 1 ? 0 : i * size), size); }
  const double* data;
  Index count;
  Index size;
};

py::array_t<double> evaluate(std::initializer_list<Index> counts,
                             const std::function<double(Index)>& one_case) {
  const Index total = std::min(counts) == 0 ? 0 : std::max(counts);
  for (const Index count : counts) {
    require(count == 1 || count == total, "an argument's length", "1 or that of the others", count);
  }
  py::array_t<double> results(total);
  double* values = results.mutable_data();
  Index i = 0;
  try {
    const WithoutGil released;
    for (; i < total; ++i) {
      if (i % 64 == 0) checkpoint();
      values[i] = one_case(i);
    }
  } catch (const InputError& error) {
    if (total == 1) throw;
    throw InputError(error.what() + (" (at flat index " + std::to_string(i) + ")"));
  }
  return results;
}

template <class... T>
void def_cases(py::module_& module, const char* name, double (*function)(T...)) {
  module.def(name, [function](typename Cases<T>::Argument... arguments) {
    const auto over = [function](const Cases<T>&... cases) {
      return evaluate({cases.count...}, [&](Index i) { return function(cases[i]...); });
    };
    return over(Cases<T>(arguments)...);
  });
}

DataModel linear_model(double input, double noise, double likelihood, bool squared) {
  return {input, noise, quadratic_loss(squared ? std::nullopt : std::optional(likelihood))};
}

void bind_bounded(py::module_& module) {
  def_cases(module, "seeger", seeger);
  def_cases(module, "anytime", anytime);
  def_cases(module, "occam", occam);
  def_cases(module, "soft_erm", soft_erm);
  def_cases(module, "majority_vote", majority_vote);
  def_cases(module, "tandem_vote", tandem_vote);
  def_cases(module, "split_kl", split_kl);
  def_cases(module, "holdout_kl", holdout_kl);
  def_cases(module, "holdout_binomial", holdout_binomial);
  def_cases(module, "product", product);
  def_cases(
      module, "catoni",
      +[](double risk, double kl, double n, double delta, double beta, double a, double b) {
        return catoni(risk, kl, n, delta, beta, {a, b});
      });
  def_cases(
      module, "catoni_at_width",
      +[](double risk, double kl, double n, double delta, double a, double b) {
        return catoni(risk, kl, n, delta, std::nullopt, {a, b});
      });
  def_cases(
      module, "catoni_evidence", +[](double log_z, double n, double delta, double a, double b) {
        return catoni_evidence(log_z, n, delta, {a, b});
      });
  def_cases(
      module, "hoeffding",
      +[](double risk, double kl, double n, double delta, double lambda, double a, double b,
          bool printed) { return hoeffding(risk, kl, n, delta, lambda, {a, b}, printed); });
}

void bind_unbounded(py::module_& module) {
  def_cases(module, "alquier", alquier);
  def_cases(module, "second_moment", second_moment);
  def_cases(
      module, "sub_gamma",
      +[](double risk, double kl, double n, double delta, double s2, double c, double lambda) {
        return sub_gamma(risk, kl, n, delta, {s2, c}, lambda);
      });
  def_cases(
      module, "sub_gamma_grid",
      +[](double risk, double kl, double n, double delta, double s2, double c) {
        return sub_gamma_grid(risk, kl, n, delta, {s2, c});
      });
  def_cases(
      module, "sub_gamma_evidence", +[](double log_z, double n, double delta, double s2, double c) {
        return sub_gamma_evidence(log_z, n, delta, {s2, c});
      });
  def_cases(
      module, "model_selection",
      +[](Span log_z, Span prior, double n, double delta, double s2, double c) {
        return model_selection(log_z, prior, n, delta, {s2, c});
      });
  def_cases(
      module, "model_averaging",
      +[](Span log_z, Span prior, double n, double delta, double s2, double c) {
        return model_averaging(log_z, prior, n, delta, {s2, c});
      });
}

template <double SubGamma::* constant>
double squared_loss(double input, double noise, double likelihood, double dimension,
                    double variance, double norm, bool squared) {
  return squared_loss_constants(linear_model(input, noise, likelihood, squared),
                                {dimension, variance, norm}).*
         constant;
}

template <class Truth>
double linear_bound(double risk, double kl, double n, double delta, double input, double noise,
                    double likelihood, Span mean, Span covariance, Truth truth, bool squared) {
  return gaussian_linear(risk, kl, n, delta, linear_model(input, noise, likelihood, squared),
                         {mean, covariance}, truth);
}

void bind_gaussian(py::module_& module) {
  def_cases(module, "squared_loss_variance", squared_loss<&SubGamma::variance>);
  def_cases(module, "squared_loss_scale", squared_loss<&SubGamma::scale>);
  def_cases(module, "gaussian_linear_at", linear_bound<Span>);
  def_cases(module, "gaussian_linear_within", linear_bound<double>);
  def_cases(
      module, "gaussian_kl", +[](Span mean_q, Span cov_q, Span mean_p, Span cov_p) {
        return gaussian_kl({mean_q, cov_q}, {mean_p, cov_p});
      });
  def_cases(
      module, "gaussian_psi",
      +[](double lambda, double n, double input, double noise, double likelihood, double dimension,
          double variance, double norm, bool squared) {
        return gaussian_psi(lambda, n, linear_model(input, noise, likelihood, squared),
                            {dimension, variance, norm});
      });
  def_cases(
      module, "gaussian_risk",
      +[](double input, double noise, double likelihood, Span mean, Span covariance,
          Span true_coef) {
        return gaussian_risk(linear_model(input, noise, likelihood, false), {mean, covariance},
                             true_coef);
      });
  def_cases(
      module, "self_bounding",
      +[](double risk, double kl, double n, double delta, double input, double offset,
          double weight, double error, double trace, double norm) {
        return self_bounding(risk, kl, n, delta, input, {offset, weight}, {error, trace, norm});
      });
}

void bind_all(py::module_& module) {
  py::enum_<Constant>(module, "Constant")
      .value("xi", Constant::xi)
      .value("maurer", Constant::maurer)
      .value("n_plus_1", Constant::n_plus_1)
      .value("n_minus_1", Constant::n_minus_1);
  py::enum_<Relaxation>(module, "Relaxation")
      .value("none", Relaxation::none)
      .value("pinsker", Relaxation::pinsker)
      .value("refined_pinsker", Relaxation::refined_pinsker);

  def_cases(module, "binary_kl", binary_kl);
  def_cases(module, "discrete_kl", discrete_kl);
  def_cases(module, "kl_inverse_upper", kl_inverse_upper);
  def_cases(module, "kl_inverse_lower", kl_inverse_lower);
  def_cases(module, "xi", xi);
  bind_bounded(module);
  bind_unbounded(module);
  bind_gaussian(module);
}

}  // namespace
}  // namespace pacbayes::bounds

namespace pacbayes::bindings {

PACBAYES_TOPIC(bounds, module) { bounds::bind_all(module); }

}  // namespace pacbayes::bindings
