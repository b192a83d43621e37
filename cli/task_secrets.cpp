#include "cli/task_secrets.h"

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cstring>
#include <set>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "cli/task_walk.h"
#include "compiler/policy/environment_policy.h"
#include "runtime/proxy/base64_text.h"
#include "state/ledger.h"

namespace policyc {
namespace {

/// Both phases must agree on these, or they would not have the same policy and folders.
bool locates_things(std::string_view name) {
  return name == "HOME" || name == "PATH" || name == "TMPDIR" || name.starts_with("XDG_");
}

std::string as_in_a_url(std::string_view value) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  std::string text;
  for (const char letter : value) {
    const auto byte = static_cast<unsigned char>(letter);
    const bool is_plain = std::isalnum(byte) != 0 || std::string_view("-._~").find(letter) != std::string_view::npos;
    text += is_plain ? cat(letter) : cat('%', kDigits[byte / 16], kDigits[byte % 16]);
  }
  return text;
}

/// The base64 digits that depend on `value` alone, when `offset` bytes come before it, as in "user:value".
std::string as_within_base64(std::string_view value, size_t offset) {
  const size_t first = (offset * 8 + 5) / 6;
  return to_base64(cat(std::string(offset, ' '), value)).substr(first, (offset + value.size()) * 8 / 6 - first);
}

bool has_changed_since(const struct stat& status, int64_t since) {
  constexpr int64_t kSecond = 1'000'000'000;
  // Some file systems keep whole seconds, or even pairs of them.
  const int64_t fraction = status.st_ctim.tv_nsec == 0 ? 2 * kSecond : status.st_ctim.tv_nsec;
  return status.st_ctim.tv_sec * kSecond + fraction >= since;
}

/// Every tree in which a command of this policy can leave a file. None is within another.
std::vector<std::string> trees_to_search(const Policy& policy) {
  const Places& places = policy.places;
  std::set<std::string> tops{places.workspace, places.private_folder, places.cache_folder};
  for (const PathRule& rule : policy.files.rules()) {
    if (rule.effect == PathEffect::kAllowWrite) tops.insert(rule.pattern.base());
  }
  for (const char* shared : {"/tmp", "/dev/shm"}) {
    const Result<std::vector<FolderEntry>> entries = disk().list(shared);
    for (const FolderEntry& entry : entries ? *entries : std::vector<FolderEntry>()) {
      const std::string path = join_path(shared, entry.name);
      if (Ledger::of(places.private_folder).was_made_by_command(path)) tops.insert(path);
    }
  }
  std::vector<std::string> trees;
  for (const std::string& top : tops) {
    const auto holds_it = [&](const std::string& tree) { return is_within(top, tree); };
    if (!top.empty() && std::ranges::none_of(trees, holds_it)) trees.push_back(top);
  }
  return trees;
}

}  // namespace

void require_setup_secrets(const Settings& settings, const Environment& environment) {
  const Environment passed = filter_environment(settings.environment, environment);
  std::vector<std::string> problems;
  for (const Rule& secret : settings.task.secrets) {
    const std::string subject = cat("the secret ", printable(secret.text), " (", secret.origin.str(), ')');
    if (locates_things(secret.text)) {
      problems.push_back(cat(subject, " is needed by both phases; remove it from task.secrets"));
    } else if (variable(environment, secret.text).empty()) {
      problems.push_back(cat(subject, " is not set; set it where policyc is started"));
    } else if (!passed.contains(secret.text) &&
               std::ranges::count(settings.network.credentials, secret.text, &Rule::text) == 0) {
      problems.push_back(cat(subject, " is removed by environment.deny, which holds for the set-up too"));
    }
  }
  if (!problems.empty()) throw Error(join(problems, "\npolicyc: "));
}

TaskSecrets::TaskSecrets(const Rules& names, const Environment& environment) {
  for (const Rule& rule : names) {
    names_.push_back(rule.text);
    const std::string value(trim(variable(environment, rule.text)));
    if (value.empty()) continue;
    const bool is_sought = value.size() >= kShortestSought;
    std::set<std::string> texts{value};
    if (is_sought) {
      const std::string quoted = in_quotes(value);
      texts.insert({as_in_a_url(value), quoted.substr(1, quoted.size() - 2), as_within_base64(value, 0),
                    as_within_base64(value, 1), as_within_base64(value, 2)});
    }
    for (const std::string& text : texts) spellings_.push_back({rule.text, text, is_sought});
  }
  std::ranges::stable_sort(spellings_, std::greater(), [](const Spelling& spelling) { return spelling.text.size(); });
}

const TaskSecrets::Spelling* TaskSecrets::found_in(std::string_view text) const {
  const auto found = std::ranges::find_if(spellings_, [&](const Spelling& spelling) {
    return spelling.is_sought &&
           memmem(text.data(), text.size(), spelling.text.data(), spelling.text.size()) != nullptr;
  });
  return found == spellings_.end() ? nullptr : &*found;
}

std::string TaskSecrets::mask(std::string& pending, bool is_end) const {
  std::string first_letters;
  for (const Spelling& spelling : spellings_) first_letters += spelling.text.front();
  std::string masked;
  size_t at = 0;
  while (at < pending.size()) {
    const size_t next = std::min(pending.find_first_of(first_letters, at), pending.size());
    masked.append(pending, at, next - at);
    at = next;
    const std::string_view rest = std::string_view(pending).substr(at);
    if (rest.empty()) break;
    const auto found = std::ranges::find_if(spellings_, [&](const Spelling& spelling) {
      return rest.starts_with(spelling.text) || (!is_end && spelling.text.starts_with(rest));
    });
    if (found != spellings_.end() && found->text.size() > rest.size()) break;
    masked += found == spellings_.end() ? rest.substr(0, 1) : "***";
    at += found == spellings_.end() ? 1 : found->text.size();
  }
  pending.erase(0, at);
  return masked;
}

Environment TaskSecrets::removed_from(Environment environment) const {
  for (const std::string& name : names_) environment.erase(name);
  std::erase_if(environment, [&](const auto& entry) {
    const Spelling* copy = locates_things(entry.first) ? nullptr : found_in(entry.second);
    if (copy != nullptr)
      tell(cat("the command does not get ", printable(entry.first), ", which holds ", printable(copy->name)));
    return copy != nullptr;
  });
  return environment;
}

bool TaskSecrets::clear_files(const Policy& policy, int64_t since) const {
  constexpr size_t kMaxNamed = 10;
  for (const Spelling& spelling : spellings_) {
    if (!spelling.is_sought) tell(cat(printable(spelling.name), " is too short to look for in the set-up's files"));
  }
  if (std::ranges::none_of(spellings_, &Spelling::is_sought)) return true;

  size_t removed = 0;
  size_t left = 0;
  TreeWalk tree;
  const auto search = [&](const WalkedEntry& entry) {
    if (S_ISDIR(entry.status.st_mode)) {
      // The kernel's own files can block a reader, and hold this very process's variables.
      return entry.path != "/proc" && entry.path != "/sys";
    }
    if (!has_changed_since(entry.status, since)) return false;
    const Spelling* found = nullptr;
    if (S_ISLNK(entry.status.st_mode)) {
      if (const Result<std::string> target = read_link_at(entry.folder, entry.name)) found = found_in(*target);
    } else if (S_ISREG(entry.status.st_mode)) {
      tree.read(entry, spellings_.front().text.size(), [&](std::string_view piece) {
        found = found_in(piece);
        return found == nullptr;
      });
    }
    if (found == nullptr || !policy.files.read(entry.path).allowed()) return false;
    const Places& places = policy.places;
    const bool is_private = is_within(entry.path, places.private_folder) ||
                            (!places.cache_folder.empty() && is_within(entry.path, places.cache_folder));
    std::string path = entry.path;
    const std::string shown = printable(mask(path, true));
    if (is_private && unlinkat(entry.folder, entry.name.c_str(), 0) == 0) {
      if (++removed <= kMaxNamed) tell(cat("removed ", shown, ", where the set-up left ", printable(found->name)));
    } else if (++left <= kMaxNamed) {
      tell(cat("the set-up left ", printable(found->name), " in ", shown));
    }
    return false;
  };
  for (const std::string& top : trees_to_search(policy)) tree.walk(top, search);
  if (removed > kMaxNamed) tell(cat("and removed ", removed - kMaxNamed, " more"));
  if (left > kMaxNamed) tell(cat("and in ", left - kMaxNamed, " more files"));
  if (std::string gap = tree.gap(); !gap.empty())
    tell(cat("not every file was searched for secrets: ", mask(gap, true)));
  return left == 0;
}

}  // namespace policyc
