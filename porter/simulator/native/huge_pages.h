// A test with large tensors would spend half of its time in faults on small pages.
#pragma once

#include <sys/mman.h>

#include <cstdint>

namespace porter {

// It is only advice, so a host without huge pages loses nothing.
inline void prefer_huge_pages(void* address, size_t size) {
  constexpr uintptr_t kHugePage = 2 << 20;
  if (!address || size < 2 * kHugePage) return;
  const auto start = reinterpret_cast<uintptr_t>(address);
  const uintptr_t skipped = -start % kHugePage;
  madvise(reinterpret_cast<void*>(start + skipped), (size - skipped) / kHugePage * kHugePage,
          MADV_HUGEPAGE);
}

}  // namespace porter
