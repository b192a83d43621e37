#include "runtime/vm/guest_layout.h"

#include "base/text.h"

namespace policyc {

std::string GuestLayout::pack() const {
  std::string packed = cat('u', user, '\0', 'g', group, '\0', 'h', home, '\0');
  for (const std::string& path : shared) packed += cat('t', path, '\0');
  for (const std::string& path : own) packed += cat('o', path, '\0');
  for (const std::string& path : shown) packed += cat('s', path, '\0');
  return packed;
}

GuestLayout GuestLayout::unpack(const std::string& packed) {
  GuestLayout layout;
  for (const std::string_view field : split(packed, '\0')) {
    const std::string value(field.substr(1));
    if (field[0] == 'u') layout.user = std::stoul(value);
    if (field[0] == 'g') layout.group = std::stoul(value);
    if (field[0] == 'h') layout.home = value;
    if (field[0] == 't') layout.shared.push_back(value);
    if (field[0] == 'o') layout.own.push_back(value);
    if (field[0] == 's') layout.shown.push_back(value);
  }
  return layout;
}

}  // namespace policyc
