#include "compiler/targets/bpf_writer.h"

namespace policyc {

BpfWriter::Label BpfWriter::write(sock_filter instruction) {
  reversed_.push_back(instruction);
  return reversed_.size() - 1;
}

BpfWriter::Label BpfWriter::within(size_t limit, Label target) {
  if (distance_to(target) <= limit) return target;
  Label& stand_in = nearest_stand_in_.try_emplace(target, target).first->second;
  if (distance_to(stand_in) > limit)
    stand_in = write(BPF_STMT(BPF_JMP | BPF_JA, static_cast<uint32_t>(distance_to(target))));
  return stand_in;
}

BpfWriter::Label BpfWriter::result(uint32_t action) {
  if (!results_.contains(action)) results_[action] = write(BPF_STMT(BPF_RET | BPF_K, action));
  return results_[action];
}

BpfWriter::Label BpfWriter::step(uint16_t code, uint32_t operand, Label next) {
  within(0, next);
  return write(BPF_STMT(code, operand));
}

BpfWriter::Label BpfWriter::branch(uint16_t comparison, uint32_t operand, Label if_true, Label if_false) {
  if_true = within(UINT8_MAX - 1, if_true);  // A stand-in for the other target may come between.
  if_false = within(UINT8_MAX, if_false);
  return write({static_cast<uint16_t>(BPF_JMP | comparison | BPF_K), static_cast<uint8_t>(distance_to(if_true)),
                static_cast<uint8_t>(distance_to(if_false)), operand});
}

}  // namespace policyc
