// `policyc clean`: removes private caches, temporary folders, ledgers and memos.
#include <fcntl.h>

#include "base/file_view.h"
#include "base/files.h"
#include "base/own_file.h"
#include "base/paths.h"
#include "base/text.h"
#include "cli/find_places.h"
#include "cli/options.h"
#include "cli/output.h"
#include "runtime/caches/tree_remover.h"
#include "runtime/caches/workspace_folders.h"
#include "runtime/engines/host_probe.h"
#include "runtime/engines/trust_files.h"
#include "runtime/sandbox/placeholders.h"
#include "runtime/vm/guest_kernel.h"
#include "state/memo_store.h"
#include "state/task_record.h"

namespace policyc {
namespace {

std::string size_in_words(uint64_t bytes) {
  constexpr std::string_view kUnits[] = {"KiB", "MiB", "GiB", "TiB"};
  size_t unit = 0;
  uint64_t tenths = bytes * 10 / 1024;
  for (; tenths >= 10240 && unit + 1 < std::size(kUnits); ++unit) tenths /= 1024;
  return cat(tenths / 10, '.', tenths % 10, ' ', kUnits[unit]);
}

}  // namespace

int clean_command(const CleanOptions& options) {
  if (inside_a_sandbox()) throw Error("nothing can be cleaned from inside the sandbox; a person must run this");
  // With --all there need be no workspace.
  const Places places = find_places(options.all ? "/" : options.policy.workspace);
  clear_stale_placeholders(places.home);
  TreeRemover remover;
  bool found = false;
  bool failed = false;
  const auto remove = [&](int folder, const std::string& holder, const std::string& name) {
    found = true;
    const uint64_t before = remover.freed();
    const std::string path = printable(join_path(holder, name));
    if (const int error = remover.remove(folder, name)) {
      failed = true;
      tell(cat("cannot remove all of ", path, ": ", describe_errno(error)));
    } else {
      print(cat("Removed ", path, " (", size_in_words(remover.freed() - before), ")\n"));
    }
  };
  for (const std::string& path : TaskRecord(places.home, places.workspace).forget(options.all)) {
    found = true;
    print(cat("Removed ", printable(path), '\n'));
  }
  for (const std::string* own : {&places.cache_folder, &places.private_folder}) {
    const std::string holder(parent_of(*own));
    const UniqueFd folder = open_without_links(AT_FDCWD, holder, O_PATH | O_DIRECTORY);
    if (!belongs_to_this_user(folder)) continue;  // No run uses one that is a link or another user's.
    for (const std::string& path : sweep_trust_folders(holder)) {
      found = true;
      print(cat("Removed ", printable(path), '\n'));
    }
    for (const std::string& name : workspace_entries(holder, name_of(*own), options.all)) {
      if (name.ends_with(kWorkspaceLabelSuffix)) {
        remover.remove(folder.get(), name);
      } else {
        remove(folder.get(), holder, name);
      }
    }
  }
  // A memo's name does not say which workspace it is for, and to lose one costs only time.
  if (const std::string memos = memo_folder(places.home); disk().type_of(memos)) {
    const std::string holder(parent_of(memos));
    const UniqueFd folder(open(holder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (belongs_to_this_user(folder)) remove(folder.get(), holder, std::string(name_of(memos)));
  }
  if (const std::string kernels = vm_cache_folder(places); options.all && disk().type_of(kernels)) {
    remove(open_without_links(AT_FDCWD, places.state, O_PATH | O_DIRECTORY).get(), places.state,
           std::string(name_of(kernels)));
  }
  print(found ? cat("Freed ", size_in_words(remover.freed()), ".\n") : "Nothing to remove.\n");
  return failed ? kOwnFailure : 0;
}

}  // namespace policyc
