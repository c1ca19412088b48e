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
void write_note(const std::string& kind, const std::string& what, const std::string& sign);
// Each records a limit and returns its wording. A refusal counts even if the error is caught.
std::string not_simulated(const std::string& what);
std::string gap(const std::string& what);

// The CPU cannot read or write a format such as NZ.
inline bool is_private(aclFormat format) {
  return format != ACL_FORMAT_ND && format != ACL_FORMAT_NCHW && format != ACL_FORMAT_NHWC &&
         format != ACL_FORMAT_NCDHW;
}

bool any_capture();
bool is_capturing(aclrtStream stream);
void add_to_graph(aclrtStream stream, Task task);
// Has `address` hold `bytes` again when the stream's capture ends.
void restore_after_capture(aclrtStream stream, void* address, std::string bytes);

// An op's place in the work of its stream.
struct Launch {
  aclrtStream stream;
  int device;
  uint32_t graph;   // the graph that captured it, or 0
  uint64_t number;  // it counts up over all streams
  bool is_brief;    // it is no copy, and is not behind a `_sleep`
};

Launch count_launch(aclrtStream stream, bool is_copy);
// Whether the launch is sure to end before later work of the stream starts. Null means the host.
bool has_waited(aclrtStream stream, const Launch& launch);
// Makes later work of `stream` wait for the work that `other` has now.
void wait_for_stream(aclrtStream stream, aclrtStream other);
// Asked before a blocking copy reads memory. It returns an error's text, or "".
extern std::string (*check_read_by_host)(const void* address, size_t size);

// Whether the range lies in device memory or pinned memory that has not been freed.
bool is_allocated(const void* address, size_t size);

}  // namespace porter

extern "C" {
void porter_configure(int device_count, const char* chip, size_t memory);
// Sets what aclGetRecentErrMsg returns next.
void porter_set_error(const char* message);
aclError porter_refuse(const char* what);
aclError porter_sleep(aclrtStream stream, int64_t cycles);
// As if a kernel failed after its launch: whoever next waits for the stream gets the error.
aclError porter_fail_later(aclrtStream stream);
// The driver's count of devices, visible or not. torch_npu asks it before the runtime has started.
int drvGetDevNum(uint32_t* count);
}
