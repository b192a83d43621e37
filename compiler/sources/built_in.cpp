#include "compiler/sources/built_in.h"

#include "base/error.h"
#include "base/text.h"

namespace policyc {
namespace {

constexpr BuiltInFile kBuiltInFiles[] = {
#include "built_in_files.inc"
};

}  // namespace

std::span<const BuiltInFile> built_in_files() { return kBuiltInFiles; }

std::string_view built_in_file(std::string_view name) {
  for (const BuiltInFile& file : kBuiltInFiles) {
    if (file.name == name) return file.content;
  }
  throw Error(cat("there is no built-in file ", in_quotes(name)));
}

}  // namespace policyc
