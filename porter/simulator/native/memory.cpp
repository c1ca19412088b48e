// Device and pinned memory, both taken from the host, and copies between them.
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "host_run.h"
#include "huge_pages.h"
#include "state.h"

namespace porter {
namespace {

// A piece of an expandable segment. Its pages exist only while it is mapped.
struct Physical {
  size_t size;
  int device;
  bool mapped_before = false;
};

auto& reservations = *new std::map<void*, size_t>;

void* map_pages(void* at, size_t size, int protection) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (at ? MAP_FIXED : 0);
  void* pages = mmap(at, size, protection, flags, -1, 0);
  if (pages == MAP_FAILED) return nullptr;
  prefer_huge_pages(pages, size);
  return pages;
}

// Vectorised CPU code reads a little past either end of a buffer, which malloc's memory forgives.
constexpr size_t kMargin = 64 << 10;

void* reserve(size_t size, int protection) {
  auto* pages = static_cast<char*>(map_pages(nullptr, size + 2 * kMargin, protection));
  return pages ? pages + kMargin : nullptr;
}

void unreserve(void* address, size_t size) {
  munmap(static_cast<char*>(address) - kMargin, size + 2 * kMargin);
}

aclError out_of_memory(size_t size) {
  return fail(ACL_ERROR_RT_MEMORY_ALLOCATION,
              "Cannot allocate " + std::to_string(size) + " bytes.");
}

aclError invalid(const std::string& message) { return fail(ACL_ERROR_RT_PARAM_INVALID, message); }

aclError charge(int device, size_t size) {
  if (device < 0) return ACL_SUCCESS;
  size_t& used = devices()[device].used;
  if (size > state().capacity - used) {
    // A real device has 64 GiB. A size that the user chose is no limit of the simulator.
    const char* chosen = getenv("PORTER_SIM_MEMORY");
    if (!(chosen && *chosen) && used + size <= size_t(64) << 30) {
      const auto capacity = std::to_string(state().capacity >> 20);
      write_note("gap", "more than " + capacity + " MiB of device memory", "NPU out of memory");
    }
    return out_of_memory(size);
  }
  used += size;
  return ACL_SUCCESS;
}

void refund(int device, size_t size) {
  if (device >= 0) devices()[device].used -= size;
}

void remember(void* address, size_t size, int device) {
  state().allocations[static_cast<char*>(address)] = {size, device, graph_of_this_thread()};
}

aclError allocate(void** address, size_t size, int device) {
  if (size == 0) return invalid("The size is 0.");
  PORTER_TRY(charge(device, size));
  *address = reserve(size, PROT_READ | PROT_WRITE);
  if (!*address) {
    refund(device, size);
    return out_of_memory(size);
  }
  remember(*address, size, device);
  return ACL_SUCCESS;
}

aclError forget(void* address, Allocation* allocation) {
  auto node = state().allocations.extract(static_cast<char*>(address));
  if (!node) return invalid("The address is not the start of an allocation.");
  *allocation = node.mapped();
  return ACL_SUCCESS;
}

aclError release(void* address) {
  Lock lock;
  Allocation allocation;
  PORTER_TRY(forget(address, &allocation));
  refund(allocation.device, allocation.size);
  unreserve(address, allocation.size);
  return ACL_SUCCESS;
}

// A write that a stream makes. `source` is null if it reads nothing.
aclError write_on(aclrtStream handle, void* target, const void* source, size_t size,
                  std::function<void()> write) {
  Lock lock;
  Stream* stream;
  PORTER_TRY(find_stream(handle, &stream));
  if (stream->capture && size > 0) {
    if (!find_allocation(target, size) || (source && !find_allocation(source, size))) {
      return fail(ACL_ERROR_RT_INVALID_MEMORY_TYPE, "A graph cannot copy unpinned host memory.");
    }
    restore_later(*stream->capture, target, {static_cast<char*>(target), size});
    append(*stream, [=](aclrtStream) {
      if (!is_allocated(target, size) || (source && !is_allocated(source, size))) {
        throw std::runtime_error("The graph uses memory that has been freed.");
      }
      write();
    });
  }
  lock.unlock();
  write();
  return ACL_SUCCESS;
}

// Each of these says what becomes of a copy while a kernel of torch_npu runs.
bool is_left_out(const void* target) {
  return HostRun::current() && !HostRun::current()->may_write(target);
}

aclError check_readable(aclrtMemcpyKind kind) {
  HostRun* run = HostRun::current();
  if (!run || kind != ACL_MEMCPY_DEVICE_TO_HOST || run->may_read()) return ACL_SUCCESS;
  return porter_refuse("the values of an Ascend operator");
}

aclError check_fits(size_t size, size_t room) {
  return size <= room ? ACL_SUCCESS : invalid("The count is larger than the destination.");
}

}  // namespace

std::string (*check_read_by_host)(const void*, size_t) = nullptr;

const Allocation* find_allocation(const void* address, size_t size) {
  const auto& allocations = state().allocations;
  const char* start = static_cast<const char*>(address);
  auto piece = allocations.upper_bound(start);
  if (piece == allocations.begin()) return nullptr;
  const Allocation* first = &(--piece)->second;
  // A range of an expandable segment runs over several adjoining pieces.
  const char* covered = piece->first;
  for (; piece != allocations.end() && piece->first == covered; ++piece) {
    covered += piece->second.size;
    if (start + size <= covered) return first;
  }
  return nullptr;
}

bool is_allocated(const void* address, size_t size) {
  Lock lock;
  return size == 0 || find_allocation(address, size);
}

}  // namespace porter

using namespace porter;

aclError aclrtMalloc(void** address, size_t size, aclrtMemMallocPolicy) {
  Lock lock;
  int device;
  PORTER_TRY(current_device(&device));
  return allocate(address, size, device);
}

aclError aclrtMallocAlign32(void** address, size_t size, aclrtMemMallocPolicy policy) {
  return aclrtMalloc(address, size, policy);
}

aclError aclrtMallocHost(void** address, size_t size) {
  Lock lock;
  return allocate(address, size, Allocation::kPinned);
}

aclError aclrtMallocHostWithCfg(void** address, uint64_t size, aclrtMallocConfig*) {
  return aclrtMallocHost(address, size);
}

aclError aclrtFree(void* address) { return release(address); }
aclError aclrtFreeHost(void* address) { return release(address); }

aclError aclrtGetMemInfo(aclrtMemAttr, size_t* free, size_t* total) {
  Lock lock;
  int device;
  PORTER_TRY(current_device(&device));
  *total = state().capacity;
  *free = state().capacity - devices()[device].used;
  return ACL_SUCCESS;
}

aclError aclrtHostRegisterV2(void* address, uint64_t size, uint32_t) {
  Lock lock;
  if (!address || size == 0) return invalid("There is no memory to register.");
  const Allocation* known = find_allocation(address, 1);
  if (!known) {
    remember(address, size, Allocation::kRegistered);
  } else if (known->device != Allocation::kPinned) {
    return invalid("The memory is already registered.");
  }
  return ACL_SUCCESS;
}

aclError aclrtHostRegister(void* address, uint64_t size, aclrtHostRegisterType, void** on_device) {
  *on_device = address;
  return aclrtHostRegisterV2(address, size, 0);
}

aclError aclrtHostUnregister(void* address) {
  Lock lock;
  const Allocation* known = find_allocation(address, 1);
  if (!known || known->device >= 0) return invalid("The memory is not registered.");
  Allocation allocation;
  return known->device == Allocation::kPinned ? ACL_SUCCESS : forget(address, &allocation);
}

aclError aclrtPointerGetAttributes(const void* address, aclrtPtrAttributes* attributes) {
  Lock lock;
  const Allocation* found = find_allocation(address, 1);
  *attributes = {};
  attributes->pageSize = getpagesize();
  if (!found) {
    attributes->location.type = ACL_MEM_LOCATION_TYPE_UNREGISTERED;
  } else if (found->device < 0) {
    attributes->location.type = ACL_MEM_LOCATION_TYPE_HOST;
  } else {
    attributes->location = {uint32_t(found->device), ACL_MEM_LOCATION_TYPE_DEVICE};
  }
  return ACL_SUCCESS;
}

aclError aclrtReserveMemAddress(void** address, size_t size, size_t, void*, uint64_t) {
  Lock lock;
  *address = reserve(size, PROT_READ);
  if (!*address) return out_of_memory(size);
  reservations[*address] = size;
  return ACL_SUCCESS;
}

aclError aclrtReleaseMemAddress(void* address) {
  Lock lock;
  const auto node = reservations.extract(address);
  if (!node) return invalid("The address is not reserved.");
  unreserve(address, node.mapped());
  return ACL_SUCCESS;
}

aclError aclrtMallocPhysical(aclrtDrvMemHandle* handle, size_t size,
                             const aclrtPhysicalMemProp* properties, uint64_t) {
  Lock lock;
  int device = Allocation::kPinned;
  if (properties->location.type == ACL_MEM_LOCATION_TYPE_DEVICE) {
    PORTER_TRY(check_device(device = properties->location.id));
  }
  PORTER_TRY(charge(device, size));
  *handle = new Physical{size, device};
  return ACL_SUCCESS;
}

aclError aclrtFreePhysical(aclrtDrvMemHandle handle) {
  Lock lock;
  const std::unique_ptr<Physical> physical(static_cast<Physical*>(handle));
  refund(physical->device, physical->size);
  return ACL_SUCCESS;
}

aclError aclrtMapMem(void* address, size_t size, size_t, aclrtDrvMemHandle handle, uint64_t) {
  Lock lock;
  auto& physical = *static_cast<Physical*>(handle);
  if (physical.mapped_before) return porter_refuse("aclrtMapMem of memory that was mapped before");
  if (!map_pages(address, size, PROT_READ | PROT_WRITE)) return out_of_memory(size);
  physical.mapped_before = true;
  remember(address, size, physical.device);
  return ACL_SUCCESS;
}

aclError aclrtUnmapMem(void* address) {
  Lock lock;
  Allocation allocation;
  PORTER_TRY(forget(address, &allocation));
  map_pages(address, allocation.size, PROT_READ);
  return ACL_SUCCESS;
}

aclError aclrtMemcpy(void* target, size_t room, const void* source, size_t size,
                     aclrtMemcpyKind kind) {
  PORTER_TRY(check_fits(size, room));
  PORTER_TRY((Lock(), check_may_block("aclrtMemcpy")));
  PORTER_TRY(check_readable(kind));
  if (is_left_out(target)) return ACL_SUCCESS;
  if (check_read_by_host && kind == ACL_MEMCPY_DEVICE_TO_HOST) {
    const std::string race = check_read_by_host(source, size);
    if (!race.empty()) return fail(ACL_ERROR_RT_INTERNAL_ERROR, race);
  }
  std::memmove(target, source, size);
  return ACL_SUCCESS;
}

aclError aclrtMemset(void* target, size_t room, int32_t value, size_t size) {
  PORTER_TRY(check_fits(size, room));
  PORTER_TRY((Lock(), check_may_block("aclrtMemset")));
  if (!is_left_out(target)) std::memset(target, value, size);
  return ACL_SUCCESS;
}

aclError aclrtMemcpyAsync(void* target, size_t room, const void* source, size_t size,
                          aclrtMemcpyKind kind, aclrtStream stream) {
  PORTER_TRY(check_fits(size, room));
  PORTER_TRY(check_readable(kind));
  if (is_left_out(target)) return ACL_SUCCESS;
  return write_on(stream, target, source, size, [=] { std::memmove(target, source, size); });
}

aclError aclrtMemcpyAsyncWithCondition(void* target, size_t room, const void* source, size_t size,
                                       aclrtMemcpyKind kind, aclrtStream stream) {
  return aclrtMemcpyAsync(target, room, source, size, kind, stream);
}

aclError aclrtMemsetAsync(void* target, size_t room, int32_t value, size_t size,
                          aclrtStream stream) {
  PORTER_TRY(check_fits(size, room));
  if (is_left_out(target)) return ACL_SUCCESS;
  return write_on(stream, target, nullptr, size, [=] { std::memset(target, value, size); });
}
