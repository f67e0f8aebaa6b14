#include <cmath>
#include <cstdio>
#include <exception>
#include <random>
#include <string>

#include "check.hpp"
#include "pacbayes/machine/instruction_set.hpp"

namespace pacbayes::tests {
namespace {

int passed = 0;
int failed = 0;

}  // namespace

void check(bool holds, const char* what) {
  ++(holds ? passed : failed);
  if (holds) return;
  std::printf("failed on %s: %s\n", std::string(name_of(active_instruction_set())).c_str(), what);
}

void check_near(double got, double expected, double tolerance, const char* what) {
  const bool near = std::abs(got - expected) <= tolerance;
  check(near, what);
  if (!near) std::printf("  got %.17g, expected %.17g\n", got, expected);
}

Matrix normal_matrix(Index rows, Index columns, std::uint64_t seed) {
  std::mt19937_64 generator(seed);
  std::normal_distribution<double> normal;
  Matrix matrix(rows, columns);
  for (Index i = 0; i < rows * columns; ++i) matrix.data()[i] = normal(generator);
  return matrix;
}

}  // namespace pacbayes::tests

int main() try {
  using namespace pacbayes;
  for (const InstructionSet set : supported_instruction_sets()) {
    use_instruction_set(name_of(set));
    tests::run_tests();
  }
  std::printf("%d passed, %d failed\n", tests::passed, tests::failed);
  return tests::failed == 0 && tests::passed > 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::printf("a test threw: %s\n", error.what());
  return 1;
}
