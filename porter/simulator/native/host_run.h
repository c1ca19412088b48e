// What the stand-in learns while a kernel of torch_npu runs over operators that compute nothing.
#pragma once

#include <acl/acl.h>

#include <string>

namespace porter {

struct HostRun {
  // The run of this thread, or null. Outside one, Ascend's operators are refused by name.
  static HostRun*& current();

  // Whether the address is in the storage of an argument. The CPU kernel needs those unchanged.
  virtual bool is_argument(const void* address) const = 0;

  // Whether a copy is carried out. If it is not, it succeeds, and leaves the target as it is.
  bool may_write(const void* target) {
    if (is_copy || is_argument(target)) return has_true_values = false;
    return true;
  }

  // Whether the host may have device values. If it may not, the read must fail.
  bool may_read() {
    is_abandoned |= !has_true_values && !is_copy;
    return !is_abandoned;
  }

  bool is_copy = false;          // the op is `copy_`, whose reads decide nothing
  bool has_true_values = true;   // all the work so far was carried out
  bool has_launched = false;     // the kernel has called an Ascend operator
  bool is_documented = true;     // the table knows each of those operators
  bool is_refused = false;       // the table says that one of them refuses its call
  bool casts_result = false;     // one of them casts its result to any dtype, where torch raises
  bool guesses_shapes = false;   // the kernel has asked for a shape that depends on values
  bool is_abandoned = false;     // the kernel needs something that the stand-in does not have
};

// A call of an Ascend operator, by all that a refusal may depend on. refusals/hook.py reads it.
class OperatorCall {
 public:
  explicit OperatorCall(const char* name) : name_(name), text_(name) {}

  void add(int position, aclDataType dtype, size_t rank) {
    // A run of equal tensors in a list counts once, so that the cache stays small.
    const std::string operand =
        ' ' + std::to_string(position) + ',' + std::to_string(dtype) + ',' + std::to_string(rank);
    if (!text_.ends_with(operand)) text_ += operand;
  }

  // Returns what the operator would return on an NPU, as far as that is known.
  aclError launch() const;

 private:
  const char* name_;
  std::string text_;
};

}  // namespace porter

extern "C" {
// `predict` returns the code and the text of an error. If the call may run, it returns "", or
// "casts" for an operator that casts its result. It returns null for an unknown operator.
void porter_predict_with(const char* (*predict)(const char* call));
}
