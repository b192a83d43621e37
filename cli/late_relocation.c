// Puts off relocating OpenSSL's constant tables until `start_openssl`. They are three quarters of all the pages that
// relocation writes to, which costs every start 0.3 ms, and most runs never read them. They stay read-only meanwhile.
// The pages that every start does write are faulted in together.
//
// The first part runs before the C library has started, so it can call nothing and follow no stored pointer.
#include <elf.h>
#include <link.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define HIDDEN __attribute__((visibility("hidden")))

extern HIDDEN char __ehdr_start[];
extern HIDDEN ElfW(Dyn) _DYNAMIC[];
extern HIDDEN char openssl_tables_begin[], openssl_tables_end[];  // From late_relocation.ld.
extern HIDDEN bool (*policyc_relocate_openssl)(void);             // From runtime/proxy/openssl_start.cpp.

static const ElfW(Relr) * packed;
static size_t packed_count;

static void relocate_word(ElfW(Addr) * word, bool late) {
  if (((char*)word >= openssl_tables_begin && (char*)word < openssl_tables_end) == late) {
    *word += (ElfW(Addr))__ehdr_start;
  }
}

// An even entry is the offset of a word. An odd one is a bitmap of the 63 words that come next.
static void relocate(bool late) {
  ElfW(Addr)* next = NULL;
  for (size_t i = 0; i < packed_count; ++i) {
    if ((packed[i] & 1) == 0) {
      next = (ElfW(Addr)*)(__ehdr_start + packed[i]);
      relocate_word(next++, late);
      continue;
    }
    const bool is_all_late = (char*)next >= openssl_tables_begin && (char*)(next + 63) <= openssl_tables_end;
    for (ElfW(Relr) bits = is_all_late && !late ? 0 : packed[i] >> 1; bits != 0; bits &= bits - 1) {
      relocate_word(next + __builtin_ctzl(bits), late);
    }
    next += 63;
  }
}

// OpenSSL also asks the processor for its features before `main`. In a virtual machine each question traps.
HIDDEN void __real_OPENSSL_cpuid_setup(void);
HIDDEN void __wrap_OPENSSL_cpuid_setup(void) {}

static bool relocate_openssl(void) {
  char* const first_page = openssl_tables_begin - (ElfW(Addr))openssl_tables_begin % (size_t)getpagesize();
  const size_t size = (size_t)(openssl_tables_end - first_page);
  if (mprotect(first_page, size, PROT_READ | PROT_WRITE) != 0) return false;
  relocate(true);
  __real_OPENSSL_cpuid_setup();
  return mprotect(first_page, size, PROT_READ) == 0;
}

// One call for many pages takes little more than half as long as a fault for each. A failure only costs that time.
static void fault_in(const char* begin, const char* end) {
  const ElfW(Addr) first_page = (ElfW(Addr))begin & -4096UL;
  long result = SYS_madvise;
  __asm__ volatile("syscall"
                   : "+a"(result)
                   : "D"(first_page), "S"((ElfW(Addr))end - first_page), "d"(MADV_POPULATE_WRITE)
                   : "rcx", "r11", "memory");
}

// A run or a hook uses at least this much of the heap.
__attribute__((constructor)) static void fault_in_heap(void) {
  const size_t size = 124 * 1024UL;
  char* const room = malloc(size);
  if (room != NULL) fault_in(room, room + size);
  free(room);
}

HIDDEN int __real___libc_start_main(void*, int, char**, void*, void*, void*, void*);

HIDDEN int __wrap___libc_start_main(void* program, int argc, char** argv, void* init, void* fini, void* loader_fini,
                                    void* stack_end) {
  for (ElfW(Dyn)* entry = _DYNAMIC; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_RELR) packed = (const ElfW(Relr)*)(__ehdr_start + entry->d_un.d_ptr);
    if (entry->d_tag != DT_RELRSZ) continue;
    packed_count = entry->d_un.d_val / sizeof *packed;
    entry->d_un.d_val = 0;  // The C library would apply them all.
  }
  if (packed_count > 0) fault_in(__ehdr_start + packed[0], openssl_tables_begin);
  relocate(false);
  policyc_relocate_openssl = relocate_openssl;
  return __real___libc_start_main(program, argc, argv, init, fini, loader_fini, stack_end);
}
