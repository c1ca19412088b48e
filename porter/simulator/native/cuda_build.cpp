// Undoes what a CUDA build of torch registers with the allocator's settings while it is loaded.
// torch_npu registers some of the same keys, and a duplicate aborts the process.
#if __has_include(<c10/core/AllocatorConfig.h>)
#include <c10/core/AllocatorConfig.h>
using Config = c10::CachingAllocator::AcceleratorAllocatorConfig;
#else
struct Config {};
#endif

#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <functional>

namespace {

template <typename T>
std::function<void()> remember() {
  if constexpr (requires { T::getMutableKeys(); }) {
    return [keys = T::getMutableKeys()] { T::getMutableKeys() = keys; };
  } else {
    return [] {};  // this release of torch does not look for duplicates
  }
}

// This library is loaded before torch's CUDA parts, so it sees only the keys that every device has.
const std::function<void()> restore = remember<Config>();

}  // namespace

extern "C" void porter_forget_cuda() {
  restore();
  // A CPU build has no guard for CUDA, so a "cuda" that nothing has redirected raises an error.
  c10::impl::DeviceGuardImplRegistrar(c10::DeviceType::CUDA, nullptr);
}
