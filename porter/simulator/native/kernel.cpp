// The boxed kernel. It runs torch_npu's own kernel, and gets the values from the CPU's.
#include <c10/core/DeviceGuard.h>
#include <torch/library.h>
#include <torch_npu/csrc/core/npu/NPUStream.h>

#include "cpu_kernel.h"
#include "host_kernel.h"
#include "ordering.h"
#include "races.h"

namespace porter {
namespace {

using Arguments = c10::ArrayRef<IValue>;

template <class Test>
bool any_tensor(Arguments arguments, const Test& test) {
  bool found = false;
  for (const IValue& value : arguments) {
    visit_tensors(value, [&](const at::Tensor& tensor) { found = found || test(tensor); });
  }
  return found;
}

// Such a result may be a loss that only starts a backward pass, so that its value does not matter.
bool is_differentiated(const OperatorHandle& op, Arguments arguments) {
  return !op.schema().is_mutable() &&
         any_tensor(arguments, [](const at::Tensor& tensor) { return tensor.requires_grad(); });
}

bool needs_derivative(Arguments arguments) {
  return any_tensor(arguments, [](const at::Tensor& tensor) {
    return (tensor.requires_grad() && c10::GradMode::is_enabled()) || tensor._fw_grad(0).defined();
  });
}

// Whether the call is on its way to a dense kernel, and not to a mode or a subclass.
bool reaches_device(Arguments arguments) {
  const auto is_diverted = [](c10::DispatchKeySet keys) {
    return keys.has_any(c10::DispatchKeySet(
        {DispatchKey::Python, DispatchKey::Functionalize, DispatchKey::FuncTorchBatched,
         DispatchKey::FuncTorchGradWrapper, DispatchKey::Batched, DispatchKey::ZeroTensor,
         DispatchKey::Sparse, DispatchKey::SparseCsr, DispatchKey::NestedTensor,
         DispatchKey::Quantized}));
  };
  return !is_diverted(c10::impl::tls_local_dispatch_key_set().included_) &&
         !any_tensor(arguments, [&](const auto& tensor) { return is_diverted(tensor.key_set()); });
}

// While one exists, this thread's ops are the simulator's own way to compute another op.
struct Parts {
  explicit Parts(std::optional<Draw>& whole) : draw(whole), outer(std::exchange(current, this)) {}
  ~Parts() { current = outer; }

  static inline thread_local Parts* current = nullptr;
  std::optional<Draw>& draw;
  Parts* const outer;
};

// A list of tensors to change in place may have some on the host. torch_npu's kernel really changes
// those, and the CPU kernel would then do it a second time.
class HostOperands {
 public:
  HostOperands(const OperatorHandle& op, Arguments arguments) {
    if (is_copy(op)) return;
    for (size_t index = 0; index < arguments.size(); ++index) {
      const c10::Argument& argument = op.schema().arguments()[index];
      if (!is_written(argument) || argument.is_out()) continue;
      visit_tensors(arguments[index], [&](const at::Tensor& tensor) {
        if (!tensor.is_cpu()) return;
        BareDispatch bare;
        before_.emplace_back(tensor, tensor.clone());
      });
    }
  }

  void restore() const {
    for (const auto& [tensor, values] : before_) {
      BareDispatch bare;
      tensor.copy_(values);
    }
  }

 private:
  std::vector<std::pair<at::Tensor, at::Tensor>> before_;
};

// routes.py explains these.
struct Route {
  DispatchKey key, values, parts;
  bool has_private_result;
};

class Kernel final : public c10::OperatorKernel {
 public:
  Kernel(c10::KernelFunction own, Route route) : own_(std::move(own)), route_(route) {}

  void operator()(const OperatorHandle& op, c10::DispatchKeySet keys, Stack* stack) {
    const Arguments arguments = torch::jit::last(*stack, op.schema().arguments().size());
    if (is_above_autograd() && !reaches_device(arguments)) {
      return op.callBoxedForDispatchKey(route_.parts, *stack);
    }
    HostCall* outer = HostCall::current();
    if (outer && !outer->allows(op, arguments) && own_.isValid()) {
      return own_.callBoxed(op, keys, stack);
    }
    const RunScope outside(nullptr);
    Stack results = run(op, keys, arguments, outer);
    torch::jit::drop(*stack, arguments.size());
    for (IValue& result : results) stack->push_back(std::move(result));
  }

 private:
  bool is_above_autograd() const { return route_.key == DispatchKey::AutogradPrivateUse1; }
  bool has_parts() const { return route_.parts != DispatchKey::Undefined; }

  Stack run(const OperatorHandle& op, c10::DispatchKeySet keys, Arguments arguments,
            HostCall* outer) const {
    const c10::Device device = device_of(arguments);
    std::optional<Draw> draw;
    std::unique_lock drawing(Draw::mutex, std::defer_lock);
    if (draws_random_numbers(op, arguments)) {
      drawing.lock();
      draw = next_draw(op, arguments, device);
    }
    HostCall host(op, arguments);
    const HostOperands on_host(op, arguments);
    own_.isValid() && !Parts::current ? host.run(own_, keys) : host.skip();
    if (host.has_true_values) {
      if (!outer && WrongValues::is_on()) give_wrong_values(op, arguments, host.results);
      return std::move(host.results);
    }
    on_host.restore();
    // An op with parts, such as `lstm`, often draws nothing.
    const bool is_part = Parts::current && Parts::current->draw;
    if (draw && !is_part && (host.is_abandoned || !has_parts())) draw->move_on();
    if (drawing) drawing.unlock();

    try {
      const auto is_elsewhere = [&](const at::Tensor& tensor) { return tensor.device() != device; };
      if (has_parts() && (any_tensor(arguments, is_elsewhere) ||
                          (is_above_autograd() && needs_derivative(arguments)))) {
        return by_parts(op, arguments, host, draw);
      }
      if (route_.values == DispatchKey::Undefined) {
        TORCH_CHECK(!outer);  // that is no limit yet, so it gets no note
        refuse(op, "");
      }
      const CpuKernel kernel{op, route_.values, draw, host.has_started, host.is_documented,
                             host.casts_result, outer != nullptr};
      return launch(kernel, arguments, host, device);
    } catch (const Races::Found&) {
      throw;
    } catch (const std::exception&) {
      if (!outer) throw;
      // The CPU kernel of the outer op may compute it in another way, or have a better error.
      outer->has_true_values = false;
      outer->guesses_shapes |= host.guesses_shapes;
      if (!host.is_abandoned) return std::move(host.results);
      outer->is_abandoned = true;
      throw;
    }
  }

  static Draw next_draw(const OperatorHandle& op, Arguments arguments, c10::Device device) {
    if (Parts::current && Parts::current->draw) return Parts::current->draw->next_part();
    const RunScope outside(nullptr);
    const c10::DeviceGuard guard(device);
    const auto index = find_argument(op, c10::TypeKind::GeneratorType);
    return {index ? arguments[*index].toOptional<at::Generator>() : std::nullopt,
            guard.current_device()};
  }

  static void give_wrong_values(const OperatorHandle& op, Arguments arguments, Arguments results) {
    BareDispatch bare;
    Aliases aliases;
    const WrongValues wrong_values(op, arguments, results, aliases);
    wrong_values.apply();
    const aclrtStream stream = c10_npu::getCurrentNPUStream().stream(false);
    if (!is_capturing(stream)) return;
    add_to_graph(stream, [wrong_values](aclrtStream) {
      BareDispatch bare;
      wrong_values.apply();
    });
  }

  // Computes the op with other ops on the device, which autograd sees.
  Stack by_parts(const OperatorHandle& op, Arguments arguments, const HostCall& host,
                 std::optional<Draw>& draw) const {
    const Parts parts(draw);
    Stack stack(arguments.begin(), arguments.end());
    op.callBoxedForDispatchKey(route_.parts, stack);
    if (host.is_abandoned || host.guesses_shapes || op.schema().is_mutable()) return stack;
    for (size_t index = 0; index < stack.size(); ++index) {
      map_twins(stack[index], host.results[index], [&](const auto& computed, const auto& chosen) {
        if (!computed.defined() || !chosen.defined()) return computed;
        if (chosen.numel() != computed.numel()) {
          // A later result may be a workspace, which only Ascend's backward kernel reads.
          if (index > 0) return computed;
          const std::string limit = note_other_shape(op, chosen, computed);
          // torch_npu pads a packed sequence, and its code for unpacking would fail on the CPU's.
          TORCH_CHECK(!op.schema().argumentIndexWithName("batch_sizes"), limit);
          return computed;
        }
        if (has_layout_of(chosen, computed) && chosen.dtype() == computed.dtype()) return computed;
        at::Tensor result = at::empty_strided(chosen.sizes(), chosen.strides(), chosen.options());
        return result.copy_(computed.reshape(chosen.sizes()));
      });
    }
    return stack;
  }

  Stack launch(const CpuKernel& kernel, Arguments arguments, const HostCall& host,
               c10::Device wanted) const {
    const OperatorHandle& op = kernel.op;
    const c10::DeviceGuard device_guard(wanted);
    const c10::Device device = device_guard.current_device();
    check_devices(op, arguments, device, !host.is_abandoned);
    BareDispatch bare;
    std::optional<c10::Device> destination = device;
    for (const IValue& value : arguments) {
      if (value.isDevice() && !is_npu(value)) destination.reset();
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

    const CpuValues values(kernel, arguments, host, destination, route_.has_private_result);
    Stack results = launch.graph ? values.capture(launch) : values.execute();
    const Uses written = uses_of_results(op, results);
    Races::raise_if_any(Races::launch(written, launch, race));
    if (launch.graph) {
      uses.append(written);
      add_to_graph(stream, [uses](aclrtStream replaying) {
        Races::raise_if_any(Races::launch(uses, count_launch(replaying, false)));
      });
    }
    return results;
  }

  const c10::KernelFunction own_;
  const Route route_;
};

DispatchKey key_named(const char* name) {
  return *name ? c10::parseDispatchKey(name) : DispatchKey::Undefined;
}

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

// Replaces the op's kernel for the dispatch key `key`.
extern "C" void porter_route(const char* name, const char* key, const char* values,
                             const char* parts, bool has_private_result) {
  using namespace porter;
  using torch::Library;
  static auto& aten = *new Library(Library::IMPL, "aten", std::nullopt, __FILE__, __LINE__);
  static auto& npu = *new Library(Library::IMPL, "npu", std::nullopt, __FILE__, __LINE__);
  const auto found = c10::Dispatcher::singleton().findSchema(torch::jit::parseName(name));
  if (!found) return;  // torch_npu registers its own ops under `aten` too, where nobody calls them
  const OperatorHandle& op = *found;
  Route route{key_named(key), key_named(values), key_named(parts), has_private_result};
  c10::KernelFunction own;
  if (op.hasKernelForDispatchKey(DispatchKey::PrivateUse1)) {
    own = c10::TypedOperatorHandle<DispatchTable>::kernel(op, DispatchKey::PrivateUse1);
  }

  Silence silence;  // torch warns that a kernel is being overridden
  c10::WarningUtils::WarningHandlerGuard guard(&silence);
  auto kernel = torch::CppFunction::makeFromBoxedFunctor(std::make_unique<Kernel>(own, route));
  Library& library = op.schema().name().starts_with("npu::") ? npu : aten;
  library.impl(name, torch::dispatch(route.key, std::move(kernel)));
}
