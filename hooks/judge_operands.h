// Which arguments of well-known programs are plainly files that they read or write. In doubt, none is.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/policy/command.h"

namespace policyc {

enum class FileUse : uint8_t {
  kRead,
  kWrite,
  kChange,      ///< Written only if it exists.
  kRemove,      ///< The entry itself, not what a link leads to, and only if it exists.
  kMakeFolder,  ///< Written only if it does not exist.
};

struct FileOperand {
  Word path;
  FileUse use;
  /// For the destination of a copy or move: if it is a folder, what is written is this one's name inside it.
  const Word* source = nullptr;
};

/// The result points into `command`.
std::vector<FileOperand> file_operands(const Command& command);

}  // namespace policyc
