#include "tests/fuzz/stage.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <filesystem>

#include "base/files.h"
#include "base/paths.h"
#include "compiler/sources/defaults.h"
#include "compiler/sources/file_rules.h"
#include "compiler/sources/policy_file.h"
#include "tests/fuzz/fuzz.h"

namespace policyc::fuzz {
namespace {

constexpr std::string_view kSamplePolicy = R"(
[filesystem]
deny_write = ["migrations", "src/**/*.pem"]
deny_read = ["~/private", "**/.env"]
allow_read = ["~/private/notes.md"]

[network]
allow = ["example.com", "*.example.org:443", "api.example.com", "10.1.0.0/16", "localhost:5432", "[2001:db8::1]:80"]
deny = ["uploads.example.org"]

[[network.http]]
host = "api.example.com"
methods = ["GET", "HEAD"]
paths = ["/repos/acme/**", "/v*/status"]

[commands]
allow = ["git status", "npm run *", "echo *"]
ask = ["git push *"]
deny = ["mark *", "rm -rf *", "curl * | sh"]
outside = ["docker *"]
)";

const FileView* replacement_disk = nullptr;

class ScratchFolder {
 public:
  ScratchFolder() : path_(std::filesystem::canonical(std::filesystem::temp_directory_path()) / "policyc-fuzz.XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) fail_to("make a scratch folder");
  }
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

test::FakeFiles make_sample_files() {
  test::FakeFiles files;
  const auto in_project = [](std::string_view path) { return join_path(sample_places().workspace, path); };
  for (const char* path : {"a.txt", ".env", "src/main.py", "src/key.pem", "migrations/1.sql", ".git/config"}) {
    files.file(in_project(path));
  }
  files.file(in_project(".git/HEAD"), "ref: refs/heads/main\n").folder(in_project(".git/hooks"));
  files.file(in_project("team.toml"), "[network]\nallow = [\"example.com\"]\n");
  files.link(in_project("keys"), "../.ssh").link(in_project("loop"), "loop").special(in_project("fifo"));
  files.file("/home/dev/.ssh/id_ed25519").file("/home/dev/private/notes.md").file("/usr/bin/policyc");
  files.folder("/tmp").folder("/etc");
  return files;
}

}  // namespace

// The linker sends calls of `disk()` and `fsync` here.
const FileView& real_disk() asm("__real__ZN7policyc4diskEv");
const FileView& wrapped_disk() asm("__wrap__ZN7policyc4diskEv");
int wrapped_fsync(int file) asm("__wrap_fsync");

const FileView& wrapped_disk() { return replacement_disk != nullptr ? *replacement_disk : real_disk(); }
int wrapped_fsync(int /*file*/) { return 0; }

ReplacedDisk::ReplacedDisk(const FileView& files) { replacement_disk = &files; }
ReplacedDisk::~ReplacedDisk() { replacement_disk = nullptr; }

const Places& sample_places() {
  static const Places places{.workspace = "/home/dev/project",
                             .home = "/home/dev",
                             .private_folder = "/tmp/policyc-1000/project",
                             .state = "/home/dev/.local/state/policyc",
                             .config = "/home/dev/.config/policyc",
                             .executable = "/usr/bin/policyc"};
  return places;
}

const test::FakeFiles& sample_files() {
  static const test::FakeFiles files = make_sample_files();
  return files;
}

Settings sample_settings(const Places& places) {
  const PolicyFile file = read_policy_file(kSamplePolicy, "policy.toml", Layer::kUser);
  require(file.problems.empty(), "the sample policy is valid");
  Settings settings;
  for (const std::vector<Entry>& entries : {default_entries(places), file.entries}) {
    for (const Entry& entry : entries) {
      if (entry.key->store != nullptr) entry.key->store(settings, entry.rule);
    }
  }
  return settings;
}

const Policy& sample_policy() {
  static const Settings settings = sample_settings(sample_places());
  static const Policy policy{sample_places(), settings, build_file_policy(settings, sample_places(), sample_files()),
                             NetworkPolicy(settings.network)};
  return policy;
}

const PolicyView& sample_view() {
  const auto files = []() -> const FilePolicy& { return sample_policy().files; };
  static const PolicyView view{sample_places(), sample_policy().settings, files, files, sample_files()};
  return view;
}

std::string scratch_path(std::string_view relative) {
  static const ScratchFolder folder;
  return join_path(folder.path(), relative);
}

void put_file(const std::string& path, std::string_view content) {
  if (unlink(path.c_str()) < 0) make_folders(std::string(parent_of(path)));
  const UniqueFd file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  require(file && write_all(file.get(), content), "the scratch folder is writable");
}

UniqueFd memory_file(std::string_view content) {
  UniqueFd file(memfd_create("fuzz", MFD_CLOEXEC));
  require(file && write_all(file.get(), content) && lseek(file.get(), 0, SEEK_SET) == 0, "there is memory for a file");
  return file;
}

std::string content_of(const UniqueFd& file) {
  std::string content(lseek(file.get(), 0, SEEK_END), '\0');
  content.resize(must(pread(file.get(), content.data(), content.size(), 0), "read a file in memory"));
  return content;
}

}  // namespace policyc::fuzz
