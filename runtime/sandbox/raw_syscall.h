// For the helper that makes the namespaces. It shares errno with a process that is running, so it must not let the C
// library report a failure that the run would survive.
#pragma once

namespace policyc {

/// Gives minus the errno on failure.
inline long raw_syscall(long number, long a = 0, long b = 0, long c = 0, long d = 0) {
#ifdef __aarch64__
  register long x8 asm("x8") = number;
  register long x0 asm("x0") = a;
  register long x1 asm("x1") = b;
  register long x2 asm("x2") = c;
  register long x3 asm("x3") = d;
  register long x4 asm("x4") = 0;
  asm volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4) : "memory");
  return x0;
#else
  register long r10 asm("r10") = d;
  register long r8 asm("r8") = 0;
  asm volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8) : "rcx", "r11", "memory");
  return number;
#endif
}

}  // namespace policyc
