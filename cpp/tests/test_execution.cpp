#include <cmath>
#include <filesystem>
#include <fstream>
#include <map>
#include <random>
#include <string>

#include "check.hpp"
#include "pacbayes/base/execution.hpp"

namespace pacbayes::tests {
namespace {

// `files` are under /sys/fs/cgroup.
double quota_of(const std::string& groups, const std::map<std::string, std::string>& files) {
  namespace fs = std::filesystem;
  const fs::path root =
      fs::temp_directory_path() / ("pacbayes-" + std::to_string(std::random_device()()));
  const auto write = [](const fs::path& path, const std::string& text) {
    fs::create_directories(path.parent_path());
    std::ofstream(path) << text << '\n';
  };
  write(root / "proc/self/cgroup", groups);
  for (const auto& [name, text] : files) write(root / "sys/fs/cgroup" / name, text);
  const double quota = cpu_quota(root.string());
  fs::remove_all(root);
  return quota;
}

}  // namespace

void run_tests() {
  check(quota_of("0::/", {{"cpu.max", "150000 100000"}}) == 1.5, "v2 in a container");
  check(quota_of("0::/a/b:c",
                 {{"a/cpu.max", "200000 100000"}, {"a/b:c/cpu.max", "400000 100000"}}) == 2,
        "an ancestor's lower quota");
  check(std::isinf(quota_of("0::/a", {{"a/cpu.max", "max 100000"}})), "v2 without a limit");
  check(quota_of("5:cpuset:/other\n4:cpu,cpuacct:/docker/a\n0::/",
                 {{"cpu/cpu.cfs_quota_us", "300000"},
                  {"cpu/cpu.cfs_period_us", "100000"},
                  {"cpu/other/cpu.cfs_quota_us", "1000"},
                  {"cpu/other/cpu.cfs_period_us", "1000"}}) == 3,
        "v1 in a container, whose path is the host's");
  check(std::isinf(quota_of("1:cpu:/",
                            {{"cpu/cpu.cfs_quota_us", "-1"}, {"cpu/cpu.cfs_period_us", "100000"}})),
        "v1 without a limit");
  check(std::isinf(quota_of("", {})), "no control groups");
}

}  // namespace pacbayes::tests
