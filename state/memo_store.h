// Keeps the results of slow searches between runs, where no sandbox can read or write. Any of them may be lost at any
// time, so nothing here fails: a result that is absent, damaged or not ours is simply not there.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace policyc {

inline constexpr size_t kMaxMemos = 128;
inline constexpr size_t kMaxMemoBytes = 64 << 20;  ///< Of all together.

std::string memo_folder(std::string_view home);

class MemoStore {
 public:
  /// With no `home`, nothing is kept.
  explicit MemoStore(std::string home) : home_(std::move(home)) {}

  /// What this executable last saved under `key` since the machine started.
  std::optional<std::string> load(std::string_view key) const;
  /// In one step. The oldest others make room.
  void save(std::string_view key, std::string_view content) const;

 private:
  std::string home_;
};

}  // namespace policyc
