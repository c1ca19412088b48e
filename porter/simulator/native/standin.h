// What the stand-in runtime offers to the boxed kernel and to Python, beside CANN's own calls.
#pragma once

#include <acl/acl.h>

#include <functional>
#include <string>

namespace porter {

// Work that a graph does on each replay. It is given the stream that replays it.
using Task = std::function<void(aclrtStream)>;

// The message that limits.py recognises.
inline std::string wording(const std::string& what) {
  return "Not simulated by porter: `" + what + "`. It needs a real NPU.";
}

// Appends a note as results/notes.py does. limits.py explains the kinds.
void record_limit(const std::string& kind, const std::string& what, const std::string& sign);
// Each records a limit and returns its wording. A refusal counts even if the error is caught.
std::string not_simulated(const std::string& what);
std::string gap(const std::string& what);

bool any_capture();
bool is_capturing(aclrtStream stream);
void add_to_graph(aclrtStream stream, Task task);
// Has `address` hold `bytes` again when the stream's capture ends.
void restore_after_capture(aclrtStream stream, void* address, std::string bytes);

// Whether the range lies in device memory or pinned memory that has not been freed.
bool is_allocated(const void* address, size_t size);

}  // namespace porter

extern "C" {
void porter_configure(int cards, const char* chip, size_t memory);
// Sets what aclGetRecentErrMsg returns next.
void porter_set_error(const char* message);
aclError porter_refuse(const char* what);
aclError porter_sleep(aclrtStream stream, int64_t cycles);
// The driver's count of cards, visible or not. torch_npu asks it before the runtime has started.
int drvGetDevNum(uint32_t* count);
}
