#include "compiler/policy/limits.h"

#include <algorithm>
#include <charconv>
#include <span>

#include "base/text.h"

namespace policyc {
namespace {

struct LimitUnit {
  std::string_view name;
  double factor;
};

constexpr LimitUnit kTimeUnits[] = {{"ms", 1}, {"s", 1e3}, {"m", 60e3}, {"h", 3600e3}, {"d", 86400e3}};
constexpr LimitUnit kSizeUnits[] = {{"B", 1},    {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40},
                                    {"kB", 1e3}, {"KB", 1e3},     {"MB", 1e6},     {"GB", 1e9},     {"TB", 1e12}};
constexpr LimitUnit kNoUnit[] = {{"", 1}};

/// Takes one number and its unit off the front of `text`.
std::optional<double> take_quantity(std::string_view& text, std::span<const LimitUnit> units) {
  constexpr std::string_view kDigits = "0123456789.";
  const size_t unit_start = std::min(text.find_first_not_of(kDigits), text.size());
  const size_t unit_end = std::min(text.find_first_of(kDigits, unit_start), text.size());
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + unit_start, number);
  const auto unit = std::ranges::find(units, trim(text.substr(unit_start, unit_end - unit_start)), &LimitUnit::name);
  if (error != std::errc() || end != text.data() + unit_start || unit == units.end()) return std::nullopt;
  text.remove_prefix(unit_end);
  return number * unit->factor;
}

std::optional<uint64_t> within_range(std::optional<double> value, double least, double most) {
  if (!value || *value < least || *value > most) return std::nullopt;
  return static_cast<uint64_t>(*value);
}

}  // namespace

std::optional<uint64_t> parse_timeout(std::string_view text) {
  double total = 0;
  while (!text.empty()) {
    const std::optional<double> part = take_quantity(text, kTimeUnits);
    if (!part) return std::nullopt;
    total += *part;
  }
  return within_range(total, 1, 365 * 86400e3);
}

std::optional<uint64_t> parse_memory(std::string_view text) {
  const std::optional<double> bytes = take_quantity(text, kSizeUnits);
  return text.empty() ? within_range(bytes, 0x1p24, 0x1p60) : std::nullopt;
}

std::optional<uint64_t> parse_process_count(std::string_view text) {
  const std::optional<double> count = take_quantity(text, kNoUnit);
  return text.empty() ? within_range(count, 1, 0x1p22) : std::nullopt;
}

}  // namespace policyc
