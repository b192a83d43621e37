// The ratios that policyc is held to. Benchmarks record theirs, and the run ends with the table of all.
#pragma once

#include <string>

namespace policyc::test {

/// A ratio that is NaN, as when a peer cannot run, is shown as not measured.
void record_at_most(std::string work, double ratio, double target);
void record_at_least(std::string work, double ratio, double target);

void print_targets();

}  // namespace policyc::test
