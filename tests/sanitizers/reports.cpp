// Linked into a sanitized policyc. A test may ignore standard error, and the supervisor closes it and can open no log.
// So all that a sanitizer prints is also copied to the file EXECUTABLE.reports, if there is one, through a mapping that
// is made before main and that every fork inherits. The file holds a count of 8 bytes, then text, then zeros.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <climits>
#include <cstdint>
#include <cstdio>

namespace {

constexpr uint64_t kCountBytes = sizeof(uint64_t);

char* reports = nullptr;
uint64_t reports_size = 0;

[[gnu::constructor(101)]] void map_reports() {
  static char executable[PATH_MAX];  // NOLINT(*-avoid-c-arrays)
  static char path[PATH_MAX + 16];   // NOLINT(*-avoid-c-arrays)
  if (readlink("/proc/self/exe", executable, sizeof executable - 1) < 0) return;
  std::snprintf(path, sizeof path, "%s.reports", executable);
  const int file = open(path, O_RDWR | O_CLOEXEC);
  if (file < 0) return;
  const off_t size = lseek(file, 0, SEEK_END);
  void* const mapped = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (mapped == MAP_FAILED) {
    std::perror(path);
    _exit(125);
  }
  close(file);
  reports = static_cast<char*>(mapped);
  reports_size = size;
}

}  // namespace

extern "C" {

/// The sanitizer holds its locks here, so this calls nothing that it intercepts.
void __sanitizer_on_print(const char* text) {
  if (reports == nullptr) return;
  uint64_t length = 0;
  for (const volatile char* next = text; *next != '\0'; ++next) ++length;
  const uint64_t start = kCountBytes + std::atomic_ref(*reinterpret_cast<uint64_t*>(reports)).fetch_add(length);
  volatile char* const to = reports;
  for (uint64_t index = 0; index < length && start + index < reports_size; ++index) to[start + index] = text[index];
}

// The tests give policyc an environment of their own, so the options cannot come from there.
const char* __asan_default_options() { return "detect_stack_use_after_return=1:check_initialization_order=1"; }
const char* __ubsan_default_options() { return "print_stacktrace=1"; }
// Without io_sync=0, any write to a file and a later read of another would count as a lock.
const char* __tsan_default_options() { return "halt_on_error=1:io_sync=0:atexit_sleep_ms=0:history_size=4"; }
}
