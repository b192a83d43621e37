#include "tests/support/storm.h"

#include <sys/resource.h>
#include <sys/wait.h>

#include <array>
#include <chrono>
#include <cmath>
#include <csignal>
#include <filesystem>
#include <list>
#include <optional>
#include <random>

#include "base/files.h"
#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/descendants.h"

namespace policyc::test {
namespace {

using StormClock = std::chrono::steady_clock;
using Microseconds = std::chrono::duration<double, std::micro>;

enum Victim : uint8_t { kNobody, kLauncher, kProcessGroup, kSupervisor, kHelper, kForkedChild, kVictims };
constexpr std::array<const char*, kVictims> kVictimNames{"spared",     "launcher", "process group",
                                                         "supervisor", "helper",   "forked child"};

struct StormRun {
  StormRun(const Launch& launch, Victim chosen, Microseconds wait) : process(launch), victim(chosen), delay(wait) {}

  Process process;
  Victim victim;
  Microseconds delay;  ///< From the first sight of the victim.
  StormClock::time_point started = StormClock::now();
  std::optional<StormClock::time_point> seen;
  std::optional<Descendant> target;
  bool is_settled = false;
  bool was_hit = false;
};

class Storm {
 public:
  explicit Storm(const StormWorld& world) : world_(world) {
    spans_.fill(Microseconds(20'000));
    spans_[kHelper] = spans_[kForkedChild] = Microseconds(200);
  }

  void blow(unsigned runs, unsigned at_once) {
    for (unsigned begun = 0; begun < runs || !running_.empty();) {
      if (begun < runs && running_.size() < at_once) start(begun++);
      for (StormRun& run : running_) aim(run);
      if (running_.remove_if([this](StormRun& run) { return collect(run); }) > 0) reap_orphans();
      usleep(100);
    }
    CHECK(orphans_.survivors().empty());
    for (const Victim victim : {kNobody, kLauncher, kProcessGroup, kSupervisor}) CHECK(hits_.at(victim) > 0);
  }

  std::string counts() const {
    std::vector<std::string> parts;
    for (size_t victim = 0; victim < kVictims; ++victim)
      parts.push_back(cat(kVictimNames.at(victim), ' ', hits_.at(victim)));
    return join(parts, ", ");
  }

 private:
  /// Half of the delays are spread evenly over the victim's life, and half over its orders of magnitude.
  void start(unsigned number) {
    auto victim = static_cast<Victim>(number % kVictims);
    if (victim == kHelper && world_.engine() == "supervisor") victim = kSupervisor;
    const double share = std::uniform_real_distribution()(random_);
    const double span = spans_.at(victim).count();
    running_.emplace_back(world_.restless_run(random_()), victim,
                          Microseconds(random_() % 2 == 0 ? share * span : std::pow(span, share)));
    setpriority(PRIO_PROCESS, running_.back().process.pid(), 19);  // Or this process would always come too late.
  }

  bool is_supervisor(const Descendant& child) const {
    return child.has_own_pid_namespace || child.name == "sandbox-init" || world_.engine() == "supervisor";
  }

  /// A process is policyc's own until it starts the command, which changes its name.
  std::optional<Descendant> find(const StormRun& run) const {
    for (Descendant& child : living_children_of(run.process.pid())) {
      if (run.victim == (is_supervisor(child) ? kSupervisor : kHelper)) return std::move(child);
      if (run.victim != kForkedChild) continue;
      for (Descendant& grandchild : living_children_of(child.pid)) {
        if (grandchild.name != "restless") return std::move(grandchild);
      }
    }
    return std::nullopt;
  }

  void aim(StormRun& run) {
    if (run.is_settled || run.victim == kNobody) return;
    const pid_t launcher = run.process.pid();
    const bool is_launcher = run.victim == kLauncher || run.victim == kProcessGroup;
    if (!run.seen) {
      if (!is_launcher) run.target = find(run);
      if (is_launcher ? !runs_policyc(launcher) : !run.target) return;
      run.seen = StormClock::now();
    }
    // These live too briefly to be looked at twice.
    if (run.victim != kForkedChild && StormClock::now() - *run.seen < run.delay) return;
    run.is_settled = true;
    run.was_hit = is_launcher ? kill(run.victim == kLauncher ? launcher : -launcher, SIGKILL) == 0 : run.target->kill();
  }

  static bool runs_policyc(pid_t process) {
    const Result<std::string> name = read_file(cat("/proc/", process, "/comm"), 64);
    return name && *name == "policyc\n";
  }

  bool collect(StormRun& run) {
    siginfo_t ended{};
    waitid(P_PID, run.process.pid(), &ended, WEXITED | WNOHANG | WNOWAIT);
    if (ended.si_pid == 0) {
      if (StormClock::now() - run.started > std::chrono::minutes(2))
        FAIL("a run hangs: " << kVictimNames.at(run.victim));
      return false;
    }
    const Outcome outcome = run.process.finish();
    INFO(kVictimNames.at(run.victim) << " after " << run.delay.count() << " us\n" << outcome.err);
    CHECK_THAT(outcome.out, !has("could "));
    // Whoever is killed when the work is done takes nothing from it.
    if (!run.was_hit || outcome.status == 0) {
      CHECK(outcome.status == 0);
      CHECK(outcome.out == "done\n");
    } else if (outcome.status != 128 + SIGKILL) {
      CHECK(outcome.status == 125);
      CHECK_THAT(outcome.err, has("policyc: ") && !has("internal error") && !has("missing: "));
    }
    const bool counts = run.was_hit && (run.target || outcome.status != 0);
    ++hits_.at(counts ? run.victim : kNobody);
    // About one delay in ten then outlasts its victim, so the kills reach to its exit, whatever the load.
    Microseconds& span = spans_.at(run.victim);
    span =
        std::clamp(span * (counts ? 1.04 : 0.7), Microseconds(50), Microseconds(StormClock::now() - run.started) * 4);
    return true;
  }

  void reap_orphans() const {
    std::vector<pid_t> launchers;
    for (const StormRun& run : running_) launchers.push_back(run.process.pid());
    orphans_.reap(launchers);
  }

  const StormWorld& world_;
  Orphanage orphans_;
  std::list<StormRun> running_;
  std::mt19937 random_{std::random_device()()};
  std::array<Microseconds, kVictims> spans_{};
  std::array<unsigned, kVictims> hits_{};
};

}  // namespace

StormWorld::StormWorld(uid_t user, std::string engine)
    : World(user), engine_(std::move(engine)), server_([](Wire& wire) { wire.read_rest(); }) {
  std::filesystem::copy_file(build_path("restless"), path("bin/restless"));
  write("ws/policyc.toml", "# mine\n[filesystem]\ndeny_read = [\"**/*.key\"]\n[network]\nallow = [\"trusted.test\"]\n");
  write("ws/src/deep/secret.key", "secret");
  write("ws/src/deep/.claude/settings.json", "{}");
  write("home/.bashrc", "# mine\n");
  prepare(cat(
      "git init -q --template=; mkdir .git/hooks; touch src/work .git/hooks/pre-push; policyc trust; policyc allow ",
      server_.at("127.0.0.1")));
  workspace_ = workspace();
  for (unsigned number = 0; number < 3; ++number) {
    const Outcome outcome = Process(restless_run(number)).finish();
    INFO(outcome.err);
    REQUIRE(outcome.out == "done\n");
  }
  own_files_ = own_files();
}

Launch StormWorld::restless_run(unsigned number) const {
  std::vector<std::string> argv{"policyc", "run", "--engine", engine_, "--", "restless", cat(number / 3 % 30)};
  if (number % 3 == 0) argv.insert(argv.end(), {"proxy", cat(server_.port())});
  if (number % 3 == 1) argv.emplace_back("listen");
  return launch(std::move(argv));
}

Snapshot StormWorld::workspace() const {
  Snapshot snapshot = snapshot_of(path("ws"));
  snapshot.erase("src/work");
  return snapshot;
}

Snapshot StormWorld::own_files() const {
  Snapshot snapshot = snapshot_of(path("home"));
  snapshot.merge(snapshot_of(path("tmp")));
  std::erase_if(snapshot, [](const auto& entry) { return entry.first.ends_with(".doors"); });  // Made once, and kept.
  return snapshot;
}

void StormWorld::check_recovery() const {
  if (engine_ != "namespaces") CHECK(differences(workspace_, workspace()).empty());  // It has placeholders to clear.
  CHECK(Process(restless_run(0)).finish().out == "done\n");                          // It needs the approval.
  // It listens for long enough that every engine opens a door.
  const Outcome next = policyc({"run", "--engine", engine_, "--", "restless", "200", "listen"});
  CHECK(next.out == "done\n");
  CHECK_THAT(next.err, !has("ignored"));
  CHECK_THAT(differences(workspace_, workspace()), Catch::Matchers::Equals(""));
  CHECK_THAT(differences(own_files_, own_files(), false), Catch::Matchers::Equals(""));
  CHECK(read("home/.bashrc") == "# mine\n");
  CHECK_THAT(policyc({"log", "-n", "40"}).out, has("denied.test"));
}

std::string check_storm(const StormWorld& world, unsigned runs, unsigned at_once) {
  std::string counts;
  {
    Storm storm(world);
    storm.blow(runs, at_once);
    counts = storm.counts();
  }
  INFO(counts);
  world.check_recovery();
  return counts;
}

}  // namespace policyc::test
