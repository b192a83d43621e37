// A property: under any policy the sandbox refuses what `explain` denies, and the rest behaves as with no sandbox.
//
// Each case has two equal trees. Random calls are put to `explain`, and those that it allows are made in the twin with
// no sandbox. Then one sandboxed process makes all of them in the real tree. POLICYC_TEST_SEED chooses the first case,
// and POLICYC_TEST_CASES how many there are.
#include <algorithm>
#include <map>
#include <optional>
#include <random>
#include <set>
#include <tuple>

#include "base/file_view.h"
#include "base/paths.h"
#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/file_calls.h"
#include "tests/support/lacking.h"

namespace policyc::test {
namespace {

constexpr int kCallsInCase = 60;

/// Paths in a case are written from its top, as "/ws/a" or "/out/b".
class AgreementCase {
 public:
  AgreementCase(const World& world, unsigned seed)
      : world_(world), random_(seed), real_(world.path(cat("outside/", seed, "/real"))), twin_(real_ + "-twin") {
    world.prepare(cat("mkdir -p {", real_, ',', twin_, "}/{ws,out}"));
    grow_tree("/ws", 3);
    grow_tree("/out", 2);
    make_in_both(std::exchange(calls_, {}));
    choose_policy();
    policy_file_ = world.write(cat("outside/", seed, "/policy.toml"), policy_);
  }

  /// Returns how many calls succeeded, and how many were refused.
  std::pair<int, int> check() {
    // `explain` always follows a last link. With the links made later it can also be asked about their own places.
    Lines links;
    for (int i = 0; i < 5; ++i) {
      const std::string place = join_path(pick(folders_), pick({"l", "m"}));
      links.push_back(cat("symlink ", link_target(place), " @", place));
    }
    run(bare_calls(placed(links, twin_)), twin_);
    std::vector<std::tuple<std::string, std::string, bool>> through_links;
    for (int i = 0; i < 6; ++i) {
      const std::string path = some_path();
      const std::string question = pick({"read", "write"});
      if (const auto target = locate(path, true)) through_links.emplace_back(question, path, allows(question, *target));
    }
    while (calls_.size() < kCallsInCase) add_call();

    run(bare_calls(placed(links, real_)), real_);
    INFO(policy_ << join(links, "\n") << "\n\n" << join(calls_, "\n"));
    for (const auto& [question, path, allowed] : through_links) {
      CAPTURE(question, path);
      CHECK(ask(question, path) == allowed);
    }
    Lines flags = {"--policy", policy_file_};
    // On that engine a folder that leads to a hidden path opens only as a folder, unless every read is supervised.
    if (lacks_user_namespaces()) flags.emplace_back("--trace");
    const Outcome outcome = run(sandboxed_calls(placed(calls_, real_), flags), real_);
    const Lines results = lines_of(outcome.out);
    CAPTURE(outcome.err);
    REQUIRE(results.size() == calls_.size());
    std::pair<int, int> counts;
    for (size_t i = 0; i < calls_.size(); ++i) {
      CAPTURE(i, calls_[i], results[i]);
      if (expected_[i]) {
        REQUIRE(results[i] == *expected_[i]);
        counts.first += results[i].ends_with("ok") ? 1 : 0;
      } else {
        REQUIRE_FALSE(results[i].ends_with("ok"));
        counts.second += results[i] == "EACCES" || results[i] == "EROFS" || results[i] == "EBUSY" ? 1 : 0;
      }
    }
    REQUIRE(describe_tree(real_, TreeDetail::kComparable) == describe_tree(twin_, TreeDetail::kComparable));
    return counts;
  }

 private:
  enum class Fate : uint8_t { kAllowed, kRefused, kUnspecified };

  bool chance(unsigned percent) { return random_() % 100 < percent; }
  std::string pick(const Lines& choices) { return choices[random_() % choices.size()]; }
  std::string some_name() { return pick({"a", "b", "c", "f", "x.pem", ".env", "l", "m", "new"}); }

  static Lines placed(Lines calls, const std::string& top) {
    for (std::string& call : calls) {
      for (size_t at = call.find('@'); at != std::string::npos; at = call.find('@', at + top.size())) {
        call.replace(at, 1, top);
      }
    }
    return calls;
  }

  Outcome run(Lines argv, const std::string& top) const {
    Launch launch = world_.launch(std::move(argv));
    launch.folder = top + "/ws";
    return Process(launch).finish();
  }

  void make_in_both(const Lines& calls) const {
    for (const std::string& top : {real_, twin_}) run(bare_calls(placed(calls, top)), top);
  }

  void grow_tree(const std::string& folder, int depth) {
    folders_.push_back(folder);
    for (const char* name : {"f", "x.pem", ".env"}) {
      if (!chance(55)) continue;
      files_.push_back(join_path(folder, name));
      calls_.push_back(cat("write @", files_.back(), " text", files_.size()));
    }
    for (const char* name : {"a", "b"}) {
      if (depth == 0 || !chance(75)) continue;
      calls_.push_back(cat("mkdir @", folder, '/', name));
      grow_tree(join_path(folder, name), depth - 1);
    }
  }

  /// Something that exists at the start, other than the two top folders.
  std::string existing_path() {
    const std::string path = pick(chance(50) || files_.empty() ? folders_ : files_);
    return parent_of(path) == "/" ? path + "/a" : path;
  }

  void choose_policy() {
    std::map<std::string, Lines> lists;
    const auto add = [&](const char* key, const std::string& path) {
      const bool relative = is_within(parent_of(path), "/ws") && chance(60);
      lists[key].push_back(in_quotes(path[0] != '/' ? path : relative ? path.substr(4) : real_ + path));
    };
    const bool read_only = chance(15);
    if (!read_only) roots_.insert("/ws");
    while (chance(read_only ? 75 : 45)) add("allow_write", *roots_.insert(pick(folders_)).first);
    while (chance(45)) {
      anchors_.push_back(chance(75) ? existing_path() : join_path(pick(folders_), "c"));
      add("deny_write", anchors_.back());
    }
    const bool has_wildcards = !lacks_listener();  // Mounts cannot hold them.
    if (chance(25) && has_wildcards) add("deny_write", "**/*.pem");
    if (chance(20) && has_wildcards) {
      anchors_.push_back(pick(folders_));
      add("deny_write", anchors_.back() + "/*.pem");
    }
    denies_second_level_ = chance(15) && has_wildcards;
    if (denies_second_level_) add("deny_write", "*/f");
    while (chance(40)) {
      const std::string hidden = hidden_.emplace_back(existing_path());
      add("deny_read", hidden);
      const std::string inner = join_path(hidden, pick({"a", "b", "f"}));
      if (disk().type_of(twin_ + inner) && chance(70)) add("allow_read", reopened_.emplace_back(inner));
    }
    hides_by_glob_ = chance(30);
    if (hides_by_glob_) add("deny_read", "**/.env");
    for (const std::string& file : files_) {
      if (hides_by_glob_ && name_of(file) == ".env") hidden_.push_back(file);
    }
    policy_ = cat("[filesystem]\nread_only = ", read_only ? "true\n" : "false\n");
    for (const auto& [key, paths] : lists) policy_ += cat(key, " = [", join(paths, ", "), "]\n");
  }

  /// Mostly a path that exists in the twin by now, perhaps through links.
  std::string some_path(unsigned percent_new = 20) {
    std::string path = chance(75) ? "/ws" : "/out";
    for (int depth = 0; depth < 5; ++depth) {
      const auto entries = disk().list(twin_ + path);
      if (!entries) return chance(5) ? join_path(path, some_name()) : path;
      if (depth > 0 && chance(25)) return path;
      Lines names;
      for (const FolderEntry& entry : *entries) names.push_back(entry.name);
      std::ranges::sort(names);
      if (path == "/ws" && chance(5)) return "/ws/.mcp.json";
      if (names.empty() || chance(percent_new)) return join_path(path, some_name());
      path = join_path(path, pick(names));
    }
    return path;
  }

  std::string link_target(const std::string& place) {
    std::string target = chance(80) ? existing_path() : join_path(pick(folders_), some_name());
    if (chance(40)) return '@' + target;
    target.erase(0, 1);
    for (size_t i = 1; i < split(place, '/').size(); ++i) target.insert(0, "../");
    return target;
  }

  bool ask(const std::string& question, const std::string& path) const {
    const Outcome outcome =
        run({"policyc", "explain", "--policy", policy_file_, "--json", question, real_ + path}, real_);
    const size_t key = outcome.out.find("\"decision\"");
    if (key == std::string::npos) throw Error(cat("explain gave no decision: ", outcome.out, outcome.err, policy_));
    return outcome.out.compare(outcome.out.find('"', key + 10), 7, "\"allow\"") == 0;
  }

  bool allows(const std::string& question, const std::string& path) {
    const auto [answer, is_new] = answers_.try_emplace(question + path);
    if (is_new) answer->second = ask(question, path);
    return answer->second;
  }

  /// Where `path` leads in the twin. Nothing if that is outside the case, if a hidden link is on the way, or if only a
  /// read glob speaks of it and did not match at the start.
  std::optional<std::string> locate(const std::string& path, bool follow) {
    ResolvedPath resolved = resolve_path(disk(), cat(twin_, follow ? path : parent_of(path)));
    if (!follow) resolved.path = join_path(resolved.path, name_of(path));
    if (!is_within(parent_of(resolved.path), twin_ + "/ws") && !is_within(parent_of(resolved.path), twin_ + "/out")) {
      return std::nullopt;
    }
    for (const std::string& link : resolved.links) {
      if (!is_within(link, twin_) || !allows("read", link.substr(twin_.size()))) return std::nullopt;
    }
    std::string place = resolved.path.substr(twin_.size());
    const bool is_new_match = hides_by_glob_ && place.find("/.env") != std::string::npos && !within_any(place, hidden_);
    if (is_new_match) return std::nullopt;
    return place;
  }

  template <typename Folders>
  static std::string topmost_holder(const std::string& path, const Folders& folders) {
    const auto found =
        std::ranges::find_if(folders, [&](const std::string& folder) { return is_within(path, folder); });
    return found == folders.end() ? "" : *found;
  }
  static bool within_any(const std::string& path, const Lines& folders) {
    return !topmost_holder(path, folders).empty();
  }

  std::optional<FileType> type_at(const std::string& place) const {
    const auto type = disk().type_of(twin_ + place);
    return type ? std::optional(*type) : std::nullopt;
  }

  /// Whether something denied or hidden is beneath `place`. A writable root always has protected names.
  bool is_guarded_ancestor(const std::string& place) {
    const auto beneath = [&](const std::string& path) { return is_within(path, place); };
    return std::ranges::any_of(anchors_, beneath) || std::ranges::any_of(roots_, beneath) ||
           std::ranges::any_of(hidden_,
                               [&](const std::string& path) { return beneath(path) && !allows("read", path); });
  }

  bool tree_is_writable(const std::string& from, const std::string& to) {
    if (!allows("write", from) || !allows("write", to)) return false;
    if (type_at(from) != FileType::kFolder) return true;
    const auto entries = disk().list(twin_ + from);
    return std::ranges::all_of(*entries, [&](const FolderEntry& entry) {
      return tree_is_writable(join_path(from, entry.name), join_path(to, entry.name));
    });
  }

  /// The ways in which moving is stricter than writing at both ends.
  Fate fate_of_move(const std::string& from, const std::string& to) {
    if (from == to) return Fate::kUnspecified;
    if (!tree_is_writable(from, to) || is_guarded_ancestor(from) || is_guarded_ancestor(to)) return Fate::kRefused;
    if (topmost_holder(from, roots_) != topmost_holder(to, roots_)) return Fate::kRefused;  // EXDEV.
    const bool matches_anew = denies_second_level_ && parent_of(to) == "/ws";
    if (matches_anew && type_at(from) == FileType::kLink) return Fate::kRefused;
    if (matches_anew && type_at(from) == FileType::kFolder && parent_of(from) != "/ws") return Fate::kRefused;
    // What is reopened inside a hidden folder is a mount of its own, and `**` starts afresh at each root.
    return within_any(from, reopened_) || within_any(to, reopened_) ? Fate::kUnspecified : Fate::kAllowed;
  }

  Fate fate_of_entry(const std::string& name, const std::string& place) {
    if (!allows("write", place)) return Fate::kRefused;
    const auto beneath = [&](const std::string& path) { return is_within(path, place); };
    if (name == "symlink" && (is_guarded_ancestor(place) || std::ranges::any_of(reopened_, beneath) ||
                              (denies_second_level_ && parent_of(place) == "/ws"))) {
      return Fate::kRefused;
    }
    const bool may_be_mount = roots_.contains(place) || std::ranges::count(reopened_, place) > 0;
    return may_be_mount ? Fate::kUnspecified : Fate::kAllowed;
  }

  void add_call() {
    const std::string name = pick({"read",   "read",   "list",    "write",    "write",  "append", "create",  "truncate",
                                   "chmod",  "fchmod", "utimes",  "setxattr", "reopen", "mkdir",  "mkdir",   "rmdir",
                                   "unlink", "mknod",  "symlink", "link",     "rename", "rename", "exchange"});
    const auto is_one_of = [&](const Lines& names) { return std::ranges::count(names, name) > 0; };
    const bool is_move = is_one_of({"link", "rename", "exchange"});
    const bool makes_entry = is_one_of({"create", "mkdir", "mknod", "symlink"});
    const bool follows = !is_move && !makes_entry && !is_one_of({"rmdir", "unlink"});
    const auto spelled = [&](const std::string& path) { return cat(chance(50) ? "@" : "..", path); };
    const std::string path = some_path(makes_entry ? 50 : 8);
    const auto place = locate(path, follows);
    if (!place) return;

    std::string call = cat(name, ' ', spelled(path));
    Fate fate = Fate::kRefused;
    if (is_move) {
      const std::string other_path = some_path(name == "exchange" ? 5 : 50);
      const auto other = locate(other_path, false);
      if (!other) return;
      call += ' ' + spelled(other_path);
      fate = fate_of_move(*place, *other);
      if (name == "exchange") fate = std::max(fate, fate_of_move(*other, *place));
    } else if (!follows) {
      if (name == "symlink") call = cat(name, ' ', link_target(*place), ' ', spelled(path));
      fate = fate_of_entry(name, *place);
    } else if (allows(is_one_of({"read", "list"}) ? "read" : "write", *place)) {
      fate = Fate::kAllowed;
    }
    if (name.ends_with("chmod")) {
      const bool is_folder = type_at(*place) == FileType::kFolder;
      const bool closes = is_folder && is_guarded_ancestor(*place) && chance(40);
      call += closes ? " 600" : is_folder ? pick({" 700", " 755", " 555"}) : pick({" 700", " 755", " 500"});
      if (closes) fate = lacks_listener() ? Fate::kUnspecified : Fate::kRefused;
    } else if (is_one_of({"write", "append", "create", "reopen"})) {
      call += cat(" data", calls_.size());
    }

    // Placeholders stand in each root, and above what is denied and absent.
    if (lacks_listener() && fate == Fate::kAllowed && is_guarded_ancestor(*place) && (name == "list" || !follows))
      return;
    if (lacks_listener() && fate == Fate::kAllowed && !type_at(*place) && !allows("write", *place)) return;
    if (fate == Fate::kUnspecified) return;
    calls_.push_back(call);
    expected_.emplace_back();
    if (fate == Fate::kAllowed) expected_.back() = lines_of(run(bare_calls(placed({call}, twin_)), twin_).out).at(0);
  }

  const World& world_;
  std::mt19937 random_;
  std::string real_;
  std::string twin_;
  Lines folders_;
  Lines files_;

  std::string policy_;
  std::string policy_file_;
  std::set<std::string> roots_;
  Lines anchors_;  ///< The literal part of each write deny.
  Lines hidden_;
  Lines reopened_;
  bool denies_second_level_ = false;
  bool hides_by_glob_ = false;
  std::map<std::string, bool> answers_;

  Lines calls_;                                       ///< `@` stands for the top of a tree.
  std::vector<std::optional<std::string>> expected_;  ///< The twin's result; nothing for a call that must fail.
};

unsigned number_from_environment(const char* name, unsigned fallback) {
  const std::string value = variable(current_environment(), name);
  return value.empty() ? fallback : static_cast<unsigned>(std::stoul(value));
}

}  // namespace

TEST_CASE("explain and the sandbox agree on random policies and calls") {
  const World world(GENERATE(from_range(test_users())));
  install_test_program(world, "file_calls");
  const unsigned first = number_from_environment("POLICYC_TEST_SEED", 1);
  const unsigned cases = number_from_environment("POLICYC_TEST_CASES", 16);
  unsigned succeeded = 0;
  unsigned refused = 0;
  for (unsigned seed = first; seed < first + cases; ++seed) {
    INFO("to repeat: POLICYC_TEST_SEED=" << seed << " POLICYC_TEST_CASES=1");
    const auto counts = AgreementCase(world, seed).check();
    succeeded += counts.first;
    refused += counts.second;
  }
  // A generator that drifted into calls that fail anyway would prove nothing.
  if (cases >= 10) CHECK(std::min(succeeded, refused) > cases * kCallsInCase / 10);
}

}  // namespace policyc::test
