// The boxed kernel: runs an op's CPU kernel on the memory of its NPU tensors.
#include <c10/core/DeviceGuard.h>
#include <c10/core/impl/LocalDispatchKeySet.h>
#include <torch/library.h>
#include <torch_npu/csrc/core/npu/NPUStream.h>

#include "aliases.h"
#include "budget.h"
#include "captured_inputs.h"
#include "half_products.h"
#include "operands.h"
#include "ordering.h"
#include "races.h"
#include "randomness.h"
#include "refusals.h"
#include "standin.h"
#include "wrong_values.h"

namespace porter {
namespace {

using c10::DispatchKey;
using c10::IValue;
using c10::OperatorHandle;
using torch::jit::Stack;

// Autocast, modes and autograd have seen the op already, and must not see its CPU parts.
struct BareDispatch : c10::impl::ForceDispatchKeyGuard {
  BareDispatch()
      : ForceDispatchKeyGuard(
            c10::DispatchKeySet(DispatchKey::BackendSelect),
            c10::default_excluded_set | c10::autograd_dispatch_keyset_with_ADInplaceOrView) {}
};

[[noreturn]] void refuse(const OperatorHandle& op, const std::string& detail) {
  TORCH_CHECK(false, not_simulated(c10::toString(op.operator_name()) + detail));
}

// Marks an error that says what the CPU kernel lacks, since an NPU's kernel may well have it.
void explain(const OperatorHandle& op, c10::Error& error) {
  const std::string_view message = error.msg();
  const auto says = [&](std::string_view words) { return message.find(words) != message.npos; };
  const std::string name = c10::toString(op.operator_name());
  constexpr std::string_view kNoDtype = "not implemented for '";
  if (says(kNoDtype)) {
    const std::string_view rest = message.substr(message.find(kNoDtype) + kNoDtype.size());
    const std::string_view dtype = rest.substr(0, rest.find('\''));
    const std::string what = name + " on " + std::string(dtype);
    // Most such gaps are the op's own rule, which a test may rightly expect. Half precision is not.
    const bool is_half = dtype.ends_with("Half") || dtype == "BFloat16";
    error.add_context(is_half ? not_simulated(what) : gap(what));
  } else if (says("CPU") && (says("not support") || says("not implemented"))) {
    error.add_context(gap(name + " with these arguments"));
  }
}

// Turns a stack of CPU arguments into the op's results.
void call_cpu(const OperatorHandle& op, Stack& stack, const std::optional<Draw>& draw) {
  std::optional<BorrowedDefaultGenerator> borrowed;
  if (const auto index = find_argument(op, c10::TypeKind::GeneratorType); index && draw) {
    stack[*index] = at::detail::createCPUGenerator(draw->cpu_seed());
  } else if (index) {
    stack[*index] = IValue();
  } else if (draw) {
    borrowed.emplace(draw->cpu_seed());
  }
  try {
    BudgetedAllocator::Scope budget;
    const auto half = widen_product(op, stack);
    op.redispatchBoxed(c10::DispatchKeySet(DispatchKey::CPU), &stack);
    if (half) stack[0] = stack[0].toTensor().to(*half);
  } catch (c10::Error& error) {
    explain(op, error);
    throw;
  }
}

bool is_npu(const IValue& value) { return value.isDevice() && value.toDevice().is_privateuseone(); }

Stack to_host(c10::ArrayRef<IValue> values, Aliases& aliases) {
  Stack stack(values.begin(), values.end());
  for (IValue& value : stack) {
    if (is_npu(value)) value = c10::Device(c10::kCPU);
    map_tensors(value, [&](const at::Tensor& tensor) {
      return tensor.is_privateuseone() ? aliases.of(tensor) : tensor;
    });
  }
  return stack;
}

std::vector<at::Tensor> tensors_in(c10::ArrayRef<IValue> values) {
  std::vector<at::Tensor> tensors;
  for (const IValue& value : values) {
    visit_tensors(value, [&](const at::Tensor& tensor) { tensors.push_back(tensor); });
  }
  return tensors;
}

// Runs the op. Results that the CPU kernel made are copied to `destination`, if there is one.
Stack execute(const OperatorHandle& op, c10::ArrayRef<IValue> arguments,
              std::optional<c10::Device> destination, const std::optional<Draw>& draw) {
  for (size_t index = 0; index < arguments.size(); ++index) {
    if (!is_written(op.schema().arguments()[index])) continue;
    // Asking to write gives a lazily cloned tensor its own memory.
    visit_tensors(arguments[index],
                  [](const at::Tensor& tensor) { tensor.storage().mutable_data(); });
  }
  Aliases aliases;
  Stack stack = to_host(arguments, aliases);
  call_cpu(op, stack, draw);
  aliases.follow_resizes();
  for (size_t index = 0; index < stack.size(); ++index) {
    const bool is_argument = is_written(op.schema().returns()[index]);
    map_tensors(stack[index], [&](const at::Tensor& result) {
      if (const at::Tensor* original = aliases.original_of(result)) return *original;
      if (is_argument || !destination) return result;
      if (result.layout() != c10::kStrided || result.is_quantized() || result.is_nested()) {
        refuse(op, " with a sparse, quantized or nested result");
      }
      return Aliases::to_device(result, *destination);
    });
  }
  Aliases written;
  WrongValues(op, arguments, stack, written).apply();
  return stack;
}

// Like a real graph, the task keeps addresses and not tensors, so that pools matter as they do
// there.
Task replay_of(const OperatorHandle& op, c10::ArrayRef<IValue> arguments, const Stack& results,
               const std::optional<Draw>& draw) {
  Aliases aliases;
  const auto freeze = [&](const at::Tensor& tensor) {
    if (tensor.is_privateuseone() || is_copy(op)) return aliases.of(tensor);
    return tensor.unsafeGetTensorImpl()->is_wrapped_number() ? tensor : tensor.clone();
  };
  Stack frozen(arguments.begin(), arguments.end());
  for (IValue& value : frozen) {
    if (is_npu(value)) value = c10::Device(c10::kCPU);
    if (value.isGenerator()) value = IValue();
    map_tensors(value, freeze);
  }
  std::vector<at::Tensor> outputs = tensors_in(results), used;
  for (at::Tensor& output : outputs) output = freeze(output);
  const WrongValues wrong_values(op, arguments, results, aliases);
  for (const auto& pair : aliases.pairs()) used.push_back(pair.alias);

  return [=](aclrtStream) {
    BareDispatch bare;
    for (const at::Tensor& tensor : used) {
      TORCH_CHECK(is_allocated(start(tensor), span(tensor)),
                  "The graph uses memory that has been freed.");
    }
    Stack stack = frozen;
    call_cpu(op, stack, draw);
    const std::vector<at::Tensor> computed = tensors_in(stack);
    for (size_t index = 0; index < outputs.size(); ++index) {
      const at::Tensor& result = computed.at(index);
      if (result.sizes() != outputs[index].sizes() ||
          result.strides() != outputs[index].strides()) {
        refuse(op, " with a result whose shape changes between replays");
      }
      copy_span(outputs[index], result);
    }
    wrong_values.apply();
  };
}

Stack capture(const OperatorHandle& op, c10::ArrayRef<IValue> arguments, const Launch& launch,
              std::optional<c10::Device> destination, const std::optional<Draw>& draw) {
  // Every tensor is watched, since a schema may hide a write, as batch norm's does.
  CapturedInputs::Contents before;
  for (const at::Tensor& tensor : tensors_in(arguments)) {
    if (span(tensor) > 0)
      before.emplace_back(start(tensor), std::string(start(tensor), span(tensor)));
  }
  Stack results = execute(op, arguments, destination, draw);
  CapturedInputs::watch(launch, before, tensors_in(results));
  for (auto& [address, bytes] : before) {
    if (is_allocated(address, bytes.size()) &&
        std::memcmp(address, bytes.data(), bytes.size()) != 0) {
      restore_after_capture(launch.stream, address, std::move(bytes));
    }
  }
  add_to_graph(launch.stream, replay_of(op, arguments, results, draw));
  return results;
}

// Such a result may be a loss that only starts a backward pass, so that its value does not matter.
bool is_differentiated(const OperatorHandle& op, c10::ArrayRef<IValue> arguments) {
  return !op.schema().is_mutable() &&
         std::ranges::any_of(tensors_in(arguments), &at::Tensor::requires_grad);
}

// Raises if an NPU would refuse the call. Returns whether anything is known of the op.
bool check_refusals(const OperatorHandle& op, const Stack& stack) {
  if (!Refusals::active()) return false;
  const auto arguments = torch::jit::last(stack, op.schema().arguments().size());
  const bool captured = any_capture() && is_capturing(c10_npu::getCurrentNPUStream().stream(false));
  return Refusals::check({op, arguments, captured});
}

void run_on_cpu(const OperatorHandle& op, Stack* stack) {
  const size_t count = op.schema().arguments().size();
  const c10::ArrayRef<IValue> arguments = torch::jit::last(*stack, count);
  const c10::DeviceGuard device_guard(common_device(op, arguments));
  const c10::Device device = device_guard.current_device();
  BareDispatch bare;
  check_refusals(op, *stack);
  const Refusals::Pause pause;

  std::optional<c10::Device> destination = device;
  for (const IValue& value : arguments) {
    if (value.isDevice() && !is_npu(value)) destination.reset();
  }
  std::optional<Draw> draw;
  if (draws_random_numbers(op, arguments)) {
    const auto index = find_argument(op, c10::TypeKind::GeneratorType);
    draw.emplace(index ? arguments[*index].toOptional<at::Generator>() : std::nullopt, device);
  }

  const c10_npu::NPUStream current = c10_npu::getCurrentNPUStream(device.index());
  const aclrtStream stream = current.stream(false), other = other_stream(op, arguments, device);
  if (other) wait_for_stream(stream, other);  // torch_npu makes each wait for the other
  const Launch launch = count_launch(stream, is_copy(op));
  Uses uses = uses_of(op, arguments);
  const std::string race = Races::launch(uses, launch);
  if (!race.empty() && !is_differentiated(op, arguments)) Races::raise_if_any(race);
  if (other) wait_for_stream(other, stream);
  order_with_host(op, arguments, current);

  Stack results = launch.graph ? capture(op, arguments, launch, destination, draw)
                               : execute(op, arguments, destination, draw);
  const Uses written = uses_of_results(op, results);
  Races::raise_if_any(Races::launch(written, launch, race));
  if (launch.graph) {
    uses.append(written);
    add_to_graph(stream, [uses](aclrtStream replaying) {
      Races::raise_if_any(Races::launch(uses, count_launch(replaying, false)));
    });
  }
  torch::jit::drop(*stack, count);
  for (IValue& result : results) stack->push_back(std::move(result));
}

// Hands an op back to one of torch's own device-independent kernels.
template <DispatchKey key>
void run_as(const OperatorHandle& op, Stack* stack) {
  op.callBoxedForDispatchKey(key, *stack);
}

// Whether the call is on its way to a kernel, and not to a mode or a subclass such as FakeTensor.
bool reaches_device(const OperatorHandle& op, const Stack& stack) {
  const c10::DispatchKeySet diverting({DispatchKey::Python, DispatchKey::Functionalize,
                                       DispatchKey::FuncTorchBatched,
                                       DispatchKey::FuncTorchGradWrapper});
  c10::DispatchKeySet keys = c10::impl::tls_local_dispatch_key_set().included_;
  for (const IValue& value : torch::jit::last(stack, op.schema().arguments().size())) {
    visit_tensors(value, [&](const at::Tensor& tensor) { keys = keys | tensor.key_set(); });
  }
  return !keys.has_any(diverting);
}

// Runs one of torch's kernels that is made of other ops, where an NPU has a kernel of its own. If
// that kernel's limits are not known, those of the parts apply.
template <DispatchKey key>
void run_by_parts(const OperatorHandle& op, Stack* stack) {
  std::optional<Refusals::Pause> pause;
  if (reaches_device(op, *stack) && check_refusals(op, *stack)) pause.emplace();
  run_as<key>(op, stack);
}

// Runs a kernel of kernels.py, which routes.py keeps under a spare dispatch key.
void run_written(const OperatorHandle& op, Stack* stack) {
  if (reaches_device(op, *stack)) check_refusals(op, *stack);
  const Refusals::Pause pause;
  run_as<DispatchKey::PrivateUse3>(op, stack);
}

torch::CppFunction kernel_for(DispatchKey key) {
  using torch::CppFunction;
  constexpr DispatchKey kImplicit = DispatchKey::CompositeImplicitAutograd;
  constexpr DispatchKey kExplicit = DispatchKey::CompositeExplicitAutograd;
  switch (key) {
    case DispatchKey::CPU: return CppFunction::makeFromBoxedFunction<run_on_cpu>();
    case DispatchKey::PrivateUse3: return CppFunction::makeFromBoxedFunction<run_written>();
    case DispatchKey::Autograd:
      return CppFunction::makeFromBoxedFunction<run_as<DispatchKey::Autograd>>();
    case kImplicit: return CppFunction::makeFromBoxedFunction<run_by_parts<kImplicit>>();
    default: return CppFunction::makeFromBoxedFunction<run_by_parts<kExplicit>>();
  }
}

struct Silence : c10::WarningHandler {
  void process(const c10::Warning&) override {}
};

}  // namespace
}  // namespace porter

extern "C" void porter_limit_kernel_memory() { porter::BudgetedAllocator::install(); }

extern "C" void porter_find_races() {
  using namespace porter;
  static auto& library =
      *new torch::Library(torch::Library::IMPL, "_", PendingOnHost::kKey, __FILE__, __LINE__);
  library.fallback(torch::CppFunction::makeFromBoxedFunction<PendingOnHost::kernel>());
  check_read_by_host = Races::read_by_host;
  Races::active = true;
}

extern "C" void porter_give_wrong_values(porter::WrongValues::Level level) {
  porter::WrongValues::set(level);
}

extern "C" void porter_predict_with(porter::Refusals::Predict predict) {
  porter::Refusals::use(predict);
}

// Replaces the op's kernel for the dispatch key `from` by the one that it has for `to`.
extern "C" void porter_route(const char* op, const char* from, const char* to) {
  using torch::Library;
  static auto& aten = *new Library(Library::IMPL, "aten", std::nullopt, __FILE__, __LINE__);
  static auto& npu = *new Library(Library::IMPL, "npu", std::nullopt, __FILE__, __LINE__);
  Library& library = std::string_view(op).starts_with("npu::") ? npu : aten;
  porter::Silence silence;  // torch warns that a kernel is being overridden
  c10::WarningUtils::WarningHandlerGuard guard(&silence);
  library.impl(op, torch::dispatch(c10::parseDispatchKey(from),
                                   porter::kernel_for(c10::parseDispatchKey(to))));
}
