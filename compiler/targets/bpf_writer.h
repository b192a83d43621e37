// Writes a classic BPF program from its end to its start. Jumps only go forward, so each one's targets already exist.
#pragma once

#include <linux/filter.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

namespace policyc {

class BpfWriter {
 public:
  /// An instruction, by its distance from the end.
  using Label = size_t;

  /// Ends the program with `action`. Each action is written once.
  Label result(uint32_t action);
  /// An instruction that goes on to `next`.
  Label step(uint16_t code, uint32_t operand, Label next);
  /// Compares the accumulator with `operand`, by BPF_JEQ, BPF_JGT or BPF_JSET.
  Label branch(uint16_t comparison, uint32_t operand, Label if_true, Label if_false);

  /// The program that starts with the last instruction written.
  std::vector<sock_filter> program() const { return {reversed_.rbegin(), reversed_.rend()}; }

 private:
  Label write(sock_filter instruction);
  size_t distance_to(Label target) const { return reversed_.size() - 1 - target; }
  /// `target`, or an instruction with the same effect, at most `limit` instructions away.
  Label within(size_t limit, Label target);

  std::vector<sock_filter> reversed_;
  std::map<uint32_t, Label> results_;
  std::map<Label, Label> nearest_stand_in_;
};

}  // namespace policyc
