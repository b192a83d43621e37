// Start-up in large workspaces, with `**/.env` hidden.
#include <sys/stat.h>
#include <unistd.h>

#include <utility>

#include "base/files.h"
#include "base/text.h"
#include "tests/bench/arena.h"
#include "tests/bench/benchmarks.h"
#include "tests/bench/options.h"
#include "tests/bench/targets.h"

namespace policyc::test {
namespace {

constexpr size_t kFilesInFolder = 10;
constexpr size_t kFoldersInFolder = 8;
constexpr size_t kLargeWorkspaceFiles = 280'000;
constexpr size_t kOwnFiles = 10'000;
constexpr double kSecondsOnHidden = 3;

/// The files of a folder are links to one, which are much quicker to make and look the same to a search by name.
void plant_tree(const std::string& top, size_t files) {
  Words folders = {top};
  for (size_t i = 1; i < files / kFilesInFolder; ++i) {
    folders.push_back(cat(folders[(i - 1) / kFoldersInFolder], "/part", i));
  }
  for (const std::string& folder : folders) {
    must(mkdir(folder.c_str(), 0755), "make a folder");
    const std::string first = folder + "/index.js";
    must(mknod(first.c_str(), S_IFREG | 0644, 0), "make a file");
    for (size_t i = 1; i < kFilesInFolder; ++i) {
      must(link(first.c_str(), cat(folder, "/module", i, ".js").c_str()), "link a file");
    }
  }
}

/// Lives in an arena, and is removed by rm, which is quicker at it than `Scratch`.
class LargeWorkspace {
 public:
  LargeWorkspace(const Arena& arena, size_t own_files, size_t dependency_files)
      : arena_(arena), folder_(arena.path(cat("home/files", own_files))) {
    make_workspace(folder_);
    write_file_atomically(folder_ + "/.gitignore", "node_modules\n.env\n");
    plant_tree(folder_ + "/packages", own_files);
    if (dependency_files > 0) plant_tree(folder_ + "/node_modules", dependency_files);
  }
  ~LargeWorkspace() { Process(launch_here({"rm", "-rf", folder_}, "/")).finish(); }
  LargeWorkspace(const LargeWorkspace&) = delete;
  LargeWorkspace& operator=(const LargeWorkspace&) = delete;

  void enter_sandboxes(std::vector<Contender>& contenders, const std::string& suffix) const {
    for (Contender& contender : arena_.contenders(Rules::kEnvHidden, folder_, {"true"})) {
      if (contender.name == kNoSandbox) continue;
      contender.name += suffix;
      contenders.push_back(std::move(contender));
    }
  }

 private:
  const Arena& arena_;
  std::string folder_;
};

constexpr const char* kUsualStart = "policyc, small project, nothing more hidden";

std::vector<Contender> usual_start(const Arena& arena) {
  return {{.name = kUsualStart, .argv = {measured_policyc(), "run", "--", "true"}, .folder = arena.project()}};
}

}  // namespace

void bench_hidden_in_dependencies(size_t rounds) {
  const Arena arena;
  const LargeWorkspace workspace(arena, kOwnFiles, kLargeWorkspaceFiles - kOwnFiles);
  std::vector<Contender> contenders = usual_start(arena);
  workspace.enter_sandboxes(contenders, "");
  const Comparison result =
      print_comparison("**/.env, 280,000 files, 270,000 in node_modules", contenders, 0, rounds, kSecondsOnHidden);
  record_at_most("**/.env, mostly dependencies: over the usual start-up", result.ratio(kPolicyc, kUsualStart), 5);
}

void bench_hidden_in_folders(size_t rounds) {
  const Arena arena;
  const LargeWorkspace small(arena, kLargeWorkspaceFiles / 10, 0);
  const LargeWorkspace large(arena, kLargeWorkspaceFiles, 0);
  const std::string in_small = ", 2,800 folders";
  const std::string in_large = ", 28,000 folders";
  std::vector<Contender> contenders = usual_start(arena);
  small.enter_sandboxes(contenders, in_small);
  large.enter_sandboxes(contenders, in_large);
  const Comparison result =
      print_comparison("**/.env, plain folders of ten files", contenders, 0, rounds, kSecondsOnHidden);
  const auto added_ms = [&](const std::string& suffix) {
    return result.median_of(kPolicyc + suffix) - result.median_of(kUsualStart);
  };
  // Linear growth is 10. The margin is for the larger tree's falling out of the processor's caches.
  record_at_most("**/.env, plain folders: added time at ten times the folders", added_ms(in_large) / added_ms(in_small),
                 12.5);
}

}  // namespace policyc::test
