// Keeps a CPU kernel from taking more host memory than the device that it stands for has left.
#pragma once

#include <c10/core/Allocator.h>
#include <c10/core/CPUAllocator.h>

#include <utility>

#include "huge_pages.h"
#include "standin.h"

namespace porter {

class BudgetedAllocator final : public c10::Allocator {
 public:
  static void install() { c10::SetCPUAllocator(new BudgetedAllocator(c10::GetCPUAllocator())); }

  // While one exists, this thread's CPU allocations are on behalf of the current device.
  // `reserved` is what the device has already given for the results.
  struct Scope {
    explicit Scope(size_t reserved) : outer(std::exchange(reserved_, reserved)) {}
    ~Scope() { reserved_ = outer; }
    const size_t outer;
  };

  c10::DataPtr allocate(size_t size) override {
    size_t free = 0, total = 0;
    if (size > reserved_ && size >= kWorthChecking &&
        aclrtGetMemInfo(ACL_HBM_MEM, &free, &total) == ACL_SUCCESS && size > free) {
      // torch_npu's allocator finds the room in its cache, or raises its own out-of-memory error.
      c10::GetAllocator(c10::kPrivateUse1)->allocate(size);
    }
    c10::DataPtr memory = host_->allocate(size);
    prefer_huge_pages(memory.get(), size);
    return memory;
  }

  c10::DeleterFnPtr raw_deleter() const override { return host_->raw_deleter(); }

  void copy_data(void* target, const void* source, size_t size) const override {
    host_->copy_data(target, source, size);
  }

 private:
  explicit BudgetedAllocator(c10::Allocator* host) : host_(host) {}

  static constexpr size_t kWorthChecking = 1 << 20;
  static inline thread_local size_t reserved_ = SIZE_MAX;
  c10::Allocator* host_;
};

}  // namespace porter
