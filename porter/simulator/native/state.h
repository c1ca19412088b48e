// The stand-in runtime's state. Work is done at once, by the thread that asks for it.
#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "standin.h"

namespace porter {

using Clock = std::chrono::steady_clock;
struct Stream;
// For each stream of a capture, how many of its tasks are known to come before some point.
using Progress = std::map<Stream*, size_t>;

// For each stream, the number of its last launch that is known to come before some point.
using Launches = std::map<Stream*, uint64_t>;

struct Graph {
  uint32_t id;
  Stream* origin;  // null once the capture has ended
  aclmdlRICaptureMode mode;
  pthread_t thread;
  std::vector<Task> tasks;
  std::vector<std::pair<void*, std::string>> overwritten;
  std::set<std::pair<void*, size_t>> overwritten_ranges;
};

struct Stream {
  int device;
  int id;
  // Only _sleep takes time. It delays what is reported about the stream, never its data.
  Clock::time_point done_at;
  std::shared_ptr<Graph> capture;
  Progress progress;
  Launches waited;
  bool has_fault = false;
};

struct Device {
  bool active = false;
  size_t used = 0;
  Stream* default_stream = nullptr;
};

struct Allocation {
  static constexpr int kPinned = -1, kRegistered = -2;
  size_t size;
  int device;
  uint32_t born_in_graph;  // the capture under way when it was made, or 0
};

struct State {
  std::mutex mutex;
  std::string chip;
  size_t capacity = 0;
  int device_count = 0;
  std::map<const char*, Allocation> allocations;
  std::set<Stream*> streams;
  std::map<Graph*, std::shared_ptr<Graph>> graphs;
};

State& state();
// The devices that ASCEND_RT_VISIBLE_DEVICES names when this is first called.
std::vector<Device>& devices();

// Appends a line to the file that PORTER_SIM_CALLS names. With -1, the device is the thread's.
void record(const char* call = __builtin_FUNCTION(), int device = -1);

// Each exported call takes the lock. Everything declared below expects it to be held.
struct Lock : std::unique_lock<std::mutex> {
  Lock(const char* call = __builtin_FUNCTION(), int device = -1) : unique_lock(state().mutex) {
    record(call, device);
  }
};

#define PORTER_TRY(call) \
  if (const aclError failure = (call)) return failure

aclError fail(aclError code, const std::string& message);
aclError check_device(int device);
aclError current_device(int* device);
aclError find_stream(aclrtStream handle, Stream** stream);
const Allocation* find_allocation(const void* address, size_t size);

// The graph that this thread is capturing, or 0.
uint32_t graph_of_this_thread();
// For calls that block, which a capture forbids unless its mode is relaxed.
aclError check_may_block(const char* call);
void append(Stream& stream, Task task);
void restore_later(Graph& graph, void* address, std::string bytes);

}  // namespace porter
