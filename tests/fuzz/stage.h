// The surroundings that targets run in: a project in memory, a policy over it, and a scratch folder.
#pragma once

#include <string>
#include <string_view>

#include "base/unique_fd.h"
#include "compiler/policy/policy.h"
#include "hooks/judge.h"
#include "tests/support/fake_files.h"

namespace policyc::fuzz {

/// The folders are those of the recorded events in tests/agents.
const Places& sample_places();
/// A project with a repository, links and hidden files, and a home folder with keys.
const test::FakeFiles& sample_files();
/// It has some of each kind of rule.
Settings sample_settings(const Places& places);
const Policy& sample_policy();
const PolicyView& sample_view();

/// While this lives, `disk()` is `files`, so that a path in the input leads to none of the machine's files.
class ReplacedDisk {
 public:
  explicit ReplacedDisk(const FileView& files);
  ~ReplacedDisk();
  ReplacedDisk(const ReplacedDisk&) = delete;
  ReplacedDisk& operator=(const ReplacedDisk&) = delete;
};

/// A path in this process's scratch folder.
std::string scratch_path(std::string_view relative);
/// Makes the folders above it too.
void put_file(const std::string& path, std::string_view content);
/// A file in memory, to be read from its start.
UniqueFd memory_file(std::string_view content = {});
std::string content_of(const UniqueFd& file);

}  // namespace policyc::fuzz
