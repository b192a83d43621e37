#include "base/error.h"

#include <system_error>

#include "base/text.h"

namespace policyc {
namespace {

/// The same code can mean two things: ENOSPC is also a limit on namespaces, and EAGAIN a lock that is taken.
struct Remedy {
  int code;
  bool is_about_path;
  std::string_view advice;
};

constexpr Remedy kRemedies[] = {
    {ENOSPC, true, "free some space or inodes on that disk"},
    {EDQUOT, true, "free some space within your quota"},
    {EROFS, true, "make it writable, or use another folder"},
    {EACCES, true, "check its owner and mode, and those of the folders above it"},
    {ENOTDIR, true, "something on that path should be a folder"},
    {EMFILE, true, "raise the limit with ulimit -n"},
    {EMFILE, false, "raise the limit with ulimit -n"},
    {EAGAIN, false, "end some processes, or raise their limit with ulimit -u"},
};

std::string remedy_for(std::string_view action, int code) {
  if (code == EFBIG && action.starts_with("write ")) return "; raise the limit with ulimit -f";
  const bool is_about_path = action.find('/') != std::string_view::npos;
  for (const Remedy& remedy : kRemedies) {
    if (remedy.code == code && remedy.is_about_path == is_about_path) return cat("; ", remedy.advice);
  }
  return {};
}

}  // namespace

bool blames_a_limit(std::string_view message) { return message.find(" ulimit -") != std::string_view::npos; }

std::string describe_errno(int code) { return std::generic_category().message(code); }

void fail_to(std::string_view action, int code) {
  throw Error(cat("cannot ", printable(action), ": ", describe_errno(code), remedy_for(action, code)));
}

}  // namespace policyc
