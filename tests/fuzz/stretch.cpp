#include "tests/fuzz/stretch.h"

#include <algorithm>
#include <ctime>
#include <iostream>
#include <random>

#include "base/files.h"
#include "base/sha256.h"
#include "base/text.h"

namespace policyc::fuzz {
namespace {

constexpr size_t kStretchedBytes = 8192;
constexpr size_t kLongestSlice = 48;
/// Four times the input costs 4 times as much if the cost is linear, and 16 times if it is quadratic.
constexpr double kWorstGrowth = 9;
constexpr double kNoticeableSeconds = 0.2;

double cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

double cost_of(Target target, const std::string& input) {
  const double start = cpu_seconds();
  target(input);
  return cpu_seconds() - start;
}

/// An input in five parts, of which the second and the fourth are repeated. The fourth lets brackets nest.
class Stretch {
 public:
  Stretch(std::string_view input, std::mt19937& random) {
    const auto cut = [&](size_t most) {
      const std::string_view part = input.substr(0, random() % (std::min(most, input.size()) + 1));
      input.remove_prefix(part.size());
      return part;
    };
    parts_ = {cut(input.size()), cut(1 + random() % kLongestSlice), cut(kLongestSlice), cut(random() % 2 * 4), input};
  }

  std::string at_size(size_t size) const {
    const size_t count = size / std::max<size_t>(parts_[1].size() + parts_[3].size(), 1);
    std::string text;
    for (size_t part = 0; part < parts_.size(); ++part) {
      for (size_t left = part % 2 == 1 ? count : 1; left > 0; --left) text += parts_[part];
    }
    return text;
  }

  std::string str() const { return cat(in_quotes(parts_[1]), " and ", in_quotes(parts_[3])); }

 private:
  std::vector<std::string_view> parts_;
};

}  // namespace

int stretch_inputs(Target target, const std::vector<std::string>& inputs, int seconds) {
  std::mt19937 random(std::random_device{}());
  int found = 0;
  int tried = 0;
  for (const double end = cpu_seconds() + seconds; cpu_seconds() < end; ++tried) {
    const Stretch stretch(inputs[random() % inputs.size()], random);
    const double small = cost_of(target, stretch.at_size(kStretchedBytes));
    if (small * 16 < kNoticeableSeconds) continue;
    const std::string input = stretch.at_size(4 * kStretchedBytes);
    const auto is_slow = [&](double cost) { return cost > kNoticeableSeconds && cost > kWorstGrowth * small; };
    const double large = cost_of(target, input);
    if (!is_slow(large) || !is_slow(cost_of(target, input))) continue;
    const std::string name = "slow-" + sha256_hex(input).substr(0, 12);
    write_file_atomically(name, input);
    std::cout << name << ": " << small << " s, then " << large << " s, repeating " << stretch.str() << std::endl;
    ++found;
  }
  std::cout << found << " of " << tried << " stretched inputs are slow\n";
  return found;
}

}  // namespace policyc::fuzz
