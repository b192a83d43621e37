#include "tests/support/container.h"

#include <ifaddrs.h>
#include <net/if.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <memory>
#include <set>

#include "base/error.h"
#include "base/text.h"

namespace policyc::test {
namespace {

/// Holds the scratch files under second names. Only those are written, so a stray variable cannot harm a machine's own.
const char* container_scratch() { return getenv("POLICYC_TEST_CONTAINER"); }

}  // namespace

bool in_test_container() { return container_scratch() != nullptr; }

void require_only_loopback() {
  ifaddrs* list = nullptr;
  must(getifaddrs(&list), "list the network devices");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(list, freeifaddrs);
  for (const ifaddrs* device = list; device != nullptr; device = device->ifa_next) {
    if ((device->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP) continue;
    throw Error(cat("the tests need a network with only loopback, and this one has ", device->ifa_name));
  }
}

void write_container_etc(std::string_view name, std::string_view content) {
  const std::string file = cat(container_scratch(), "/etc/", name);
  if (!(std::ofstream(file) << content << std::flush)) fail_to("write " + file);
}

void reset_container_tmp() {
  const auto entries = [] {
    const std::filesystem::directory_iterator listing(cat(container_scratch(), "/tmp"));
    return std::set<std::filesystem::path>(begin(listing), end(listing));
  };
  static const std::set<std::filesystem::path> first = entries();  // The checkout may be mounted beneath /tmp.
  for (const std::filesystem::path& entry : entries()) {
    if (!first.contains(entry)) std::filesystem::remove_all(entry);
  }
}

}  // namespace policyc::test
