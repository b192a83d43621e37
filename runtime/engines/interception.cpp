#include "runtime/engines/interception.h"

#include <malloc.h>
#include <sys/prctl.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <set>

#include "base/file_view.h"
#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"

namespace policyc {
namespace {

constexpr size_t kMaxCredentialBytes = 16 << 10;
/// Something shorter is in other variables by chance.
constexpr size_t kShortestTelltaleValue = 8;

std::vector<Secret> read_credentials(const Policy& policy) {
  std::vector<Secret> found;
  Environment placeholders;
  for (const CredentialRule& rule : policy.network.http().credentials()) {
    const std::string value = variable(policy.places.environment, rule.variable);
    const std::string subject = cat("the credential ", printable(rule.variable), " (", rule.rule.origin.str(), ')');
    if (std::ranges::any_of(value, [](unsigned char letter) { return letter < ' ' || letter == 0x7f; }))
      throw Error(cat(subject, " has a line break or another control character, which no header can hold; remove it"));
    if (value.size() > kMaxCredentialBytes)
      throw Error(cat(subject, " is too long for a header: the limit is ", kMaxCredentialBytes, " bytes"));
    const auto [entry, is_new] = placeholders.try_emplace(rule.variable, cat("policyc_", random_word(32)));
    if (!value.empty()) {
      found.push_back({&rule, entry->second, value});
    } else if (is_new) {
      // Not a refusal, which under a hook would stop every command, whether it needs the credential or not.
      tell(cat(subject, " is not set, so requests go without it; set it where policyc or the agent is started"));
    }
  }
  // One value may be a part of another.
  std::ranges::stable_sort(found, std::greater(), [](const Secret& secret) { return secret.value.size(); });
  return found;
}

/// Nothing if a rule covers names that cannot be listed.
std::vector<std::string> inspected_domains(const HttpPolicy& http) {
  std::vector<HostRule> hosts;
  for (const RequestRule& rule : http.rules()) hosts.push_back(rule.host);
  for (const CredentialRule& rule : http.credentials()) hosts.insert(hosts.end(), rule.hosts.begin(), rule.hosts.end());
  std::set<std::string> domains;
  for (const HostRule& host : hosts) {
    if (host.kind != HostRule::Kind::kName && host.kind != HostRule::Kind::kSubdomains) return {};
    domains.insert(host.name.substr(host.name.find_first_not_of("*.")));
  }
  return {domains.begin(), domains.end()};
}

/// Copies of the environment have come and gone, and `free` leaves their bytes. This takes every free block and clears
/// it, which unlike a search for the values also gets their fragments, and cannot touch anything that is in use.
void wipe_free_memory() {
  // How glibc keeps blocks: a smallest size, and a cache for each size up to a limit, which its totals leave out.
  constexpr size_t kSmallest = 24;
  constexpr size_t kStep = 16;
  constexpr size_t kLargestCached = 1032;
  constexpr int kCachedOfEachSize = 7;
  void* taken = nullptr;
  const auto take = [&taken](size_t size) {
    void* const volatile block = std::malloc(size);  // Or _FORTIFY_SOURCE would forbid clearing the slack too.
    if (block == nullptr) fail_to("wipe the credentials from the supervisor");
    explicit_bzero(block, malloc_usable_size(block));
    *static_cast<void**>(block) = std::exchange(taken, block);
  };
  for (size_t left = (mallinfo2().fordblks / (kSmallest + sizeof(size_t))) + kCachedOfEachSize; left > 0; --left)
    take(kSmallest);
  for (size_t size = kSmallest; size <= kLargestCached; size += kStep) {
    for (int i = 0; i < kCachedOfEachSize; ++i) take(size);
  }
  while (taken != nullptr) std::free(std::exchange(taken, *static_cast<void**>(taken)));
}

/// Clears what finished calls have left below the caller's frame.
[[gnu::noinline]] void wipe_unused_stack() {
  std::array<char, 32 << 10> below;
  explicit_bzero(below.data(), below.size());
}

}  // namespace

Interception::Interception(const Policy& policy)
    : policy_(policy), found_(read_credentials(policy)), trust_(policy.places), ready_(make_pipe()) {
  if (const Verdict verdict = policy.files.read(trust_.path()); !verdict.allowed()) {
    tell(cat("clients cannot read the certificates in ", printable(trust_.path()),
             ", so HTTPS will fail: ", verdict.rule, " (", verdict.source, ") hides them"));
  }
  wipe_unused_stack();  // The supervisor may run on another.
}

void Interception::start_outside() {
  must(prctl(PR_SET_DUMPABLE, 0), "shield the proxy");  // No core file is to hold the key or a credential.
  authority_.emplace(inspected_domains(policy_.network.http()));
  trust_.write(authority_->pem(), policy_.places.environment);
  secrets_ = Secrets(std::move(found_));
  if (!write_all(ready_.second.get(), "+")) fail_to("start the command");
  ready_ = {};
}

void Interception::disguise(Environment& environment) const {
  for (const CredentialRule& rule : policy_.network.http().credentials()) environment.erase(rule.variable);
  for (const Secret& secret : found_) {
    std::erase_if(environment, [&](const auto& entry) {
      return secret.value.size() < kShortestTelltaleValue && entry.second == secret.value;
    });
    if (secret.value.size() < kShortestTelltaleValue) continue;
    Scrubber encodings;
    encodings.watch(secret.value);
    for (auto& [name, value] : environment) {
      replace_everywhere(value, secret.value, secret.placeholder);
      encodings.scrub(value);
    }
  }
  for (const Secret& secret : found_) environment[secret.rule->variable] = secret.placeholder;
}

Environment Interception::start_for_guest(Environment& environment, const std::string& folder) {
  constexpr size_t kMaxTrustFileBytes = 4 << 20;
  disguise(environment);
  trust_.announce(environment);
  for (auto& [name, value] : environment) replace_everywhere(value, trust_.path(), folder);
  start_outside();
  const Result<std::vector<FolderEntry>> entries = disk().list(trust_.path());
  if (!entries) fail_to("list the run's certificates", entries.error());
  Environment files;
  for (const FolderEntry& entry : *entries) {
    Result<std::string> content = read_file(join_path(trust_.path(), entry.name), kMaxTrustFileBytes);
    if (!content) fail_to("read the run's certificates", content.error());
    files[entry.name] = std::move(*content);
  }
  return files;
}

void Interception::start_inside(Environment& environment) {
  ready_.second.reset();
  disguise(environment);
  trust_.announce(environment);
  if (!found_.empty()) {
    // This process has its own copy of the policy. A fresh map, as a string that shrinks keeps its old bytes.
    Environment& own = const_cast<Environment&>(policy_.places.environment);
    disguise(own);
    own = Environment(own);
    environment = Environment(environment);
    found_ = std::vector<Secret>();
    wipe_free_memory();
    wipe_unused_stack();
  }
  const Result<std::string> word = read_all(ready_.first.get(), 1);
  if (!word || word->empty()) throw Error("the launcher has gone");
  ready_.first.reset();
}

}  // namespace policyc
