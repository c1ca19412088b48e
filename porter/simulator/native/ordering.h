// What an op waits for, and which memory it uses, as torch_npu's own kernels would.
#pragma once

#include <torch_npu/csrc/core/npu/NPUStream.h>

#include "operands.h"
#include "races.h"
#include "standin.h"

namespace porter {

inline void check(aclError code) {
  TORCH_CHECK(code == ACL_SUCCESS, "NPU function error, error code is ", code, ": ",
              aclGetRecentErrMsg());
}

// The host's side of a copy to or from it, or null.
inline const at::Tensor* host_side(const c10::OperatorHandle& op,
                                   c10::ArrayRef<c10::IValue> arguments) {
  if (!is_copy(op) || arguments[0].toTensor().numel() == 0) return nullptr;
  for (const c10::IValue& side : arguments.slice(0, 2)) {
    if (side.toTensor().is_cpu()) return &side.toTensor();
  }
  return nullptr;
}

inline bool is_pinned(const at::Tensor& host) { return is_allocated(start(host), span(host)); }

// Waits for the stream where torch_npu's own kernel would, which is also what a capture forbids.
inline void order_with_host(const c10::OperatorHandle& op, c10::ArrayRef<c10::IValue> arguments,
                            c10_npu::NPUStream stream) {
  const at::Tensor* host = host_side(op, arguments);
  if (host && arguments[2].toBool() && is_pinned(*host)) {
    if (Races::active && host == &arguments[0].toTensor()) PendingOnHost::mark(*host);
  } else if (host) {
    check(aclrtSynchronizeStream(stream.stream(false)));
  } else if (reads_back(op, arguments)) {
    stream.synchronize();
  }
}

// The current stream of the source of a copy between two devices, or null.
inline aclrtStream other_stream(const c10::OperatorHandle& op, c10::ArrayRef<c10::IValue> arguments,
                                c10::Device device) {
  if (!is_copy(op)) return nullptr;
  const c10::Device source = arguments[1].toTensor().device();
  if (!source.is_privateuseone() || source == device) return nullptr;
  return c10_npu::getCurrentNPUStream(source.index()).stream(false);
}

inline Uses uses_of(const c10::OperatorHandle& op, c10::ArrayRef<c10::IValue> arguments) {
  Uses uses;
  if (!Races::active || !touches_data(op)) return uses;
  for (size_t index = 0; index < arguments.size(); ++index) {
    visit_tensors(arguments[index], [&](const at::Tensor& tensor) {
      if (tensor.is_privateuseone() || (is_copy(op) && is_pinned(tensor))) {
        add_use(uses, op, tensor, is_written(op.schema().arguments()[index]));
      }
    });
  }
  return uses;
}

inline Uses uses_of_results(const c10::OperatorHandle& op, const torch::jit::Stack& results) {
  Uses uses;
  if (!Races::active) return uses;
  for (size_t index = 0; index < results.size(); ++index) {
    const c10::Argument& result = op.schema().returns()[index];
    if (result.alias_info() && !is_written(result)) continue;
    visit_tensors(results[index], [&](const at::Tensor& tensor) {
      if (tensor.is_privateuseone()) add_use(uses, op, tensor, true, !result.alias_info());
    });
  }
  return uses;
}

}  // namespace porter
