// The descriptors that policyc was started with, which are the command's to use.
#pragma once

#include <cstdint>
#include <vector>

namespace policyc {

struct InheritedFile {
  int fd;
  uint64_t access;  ///< The Landlock rights that let it be reopened as it is open now, as `> /dev/stderr` does.
};

/// Lists them, and closes any folder or O_PATH handle: it would lead into the host's mounts, where nothing is masked.
/// Throws if a standard stream is one.
std::vector<InheritedFile> vet_inherited_files();

/// Lets go of all but standard error, so that a pipe ends as soon as the command closes it.
void release_inherited_files(const std::vector<InheritedFile>& files);

/// Lets this process have as many descriptors as it may. Call it after the fork, so that the command keeps its limit.
void raise_descriptor_limit();

/// Holds the place of a closed standard stream, which stays closed for the command.
void reserve_standard_streams();

}  // namespace policyc
