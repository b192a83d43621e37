// libFuzzer's entry points for one target. Its own limits are in wall time, which a busy machine uses up; these are in
// CPU time.
#include <sys/time.h>

#include <csignal>
#include <cstdint>

#include "tests/fuzz/fuzz.h"

namespace {

void allow_cpu_seconds(time_t seconds) {
  const itimerval once{.it_value = {.tv_sec = seconds}};
  setitimer(ITIMER_PROF, &once, nullptr);
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  signal(SIGXCPU, [](int) { raise(SIGUSR1); });  // At `ulimit -S -t`, libFuzzer prints its totals and ends.
  signal(SIGPROF, [](int) { policyc::fuzz::require(false, "an input takes at most 10 s of CPU time"); });
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  allow_cpu_seconds(10);
  policyc::fuzz::POLICYC_FUZZ_TARGET({reinterpret_cast<const char*>(data), size});
  allow_cpu_seconds(0);
  return 0;
}
