// Devices, contexts, versions, settings and errors.
#include <acl/acl_op_compiler.h>
#include <acl/acl_prof.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <utility>

#include "host_run.h"
#include "state.h"

namespace porter {
namespace {

// torch_npu picks its code paths by these. They are the releases whose calls it looks for.
constexpr char kDriverVersion[] = "26.0.0";
const char* cann_version() {
  const char* chosen = getenv("PORTER_SIM_CANN");
  return chosen && *chosen && std::strlen(chosen) < 32 ? chosen : "9.1.0";
}

thread_local int thread_device = -1;
thread_local std::string recent_error;
int default_device = -1;

auto& compile_options = *new std::map<aclCompileOpt, std::string>{{ACL_OP_JIT_COMPILE, "disable"}};
auto& system_options = *new std::map<aclSysParamOpt, int64_t>;

// The list ends at the first entry that is no device's number, and has to ascend.
int count_visible(const char* list) {
  if (!list) return state().device_count;
  int count = 0;
  for (long last = -1; std::isdigit(*list); ++count) {
    char* end;
    const long index = std::strtol(list, &end, 10);
    if (index <= last) return 0;
    if (index >= state().device_count) break;
    last = index;
    list = end + (*end == ',');
  }
  return count;
}

void append_line(const char* path, const std::string& line) {
  const int file = path ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
  if (file < 0) return;
  [[maybe_unused]] const auto written = write(file, line.data(), line.size());
  close(file);
}

void open_device(int device) {
  if (!std::exchange(devices()[device].active, true)) record("open", device);
}

}  // namespace

std::vector<Device>& devices() {
  static auto& visible =
      *new std::vector<Device>(count_visible(getenv("ASCEND_RT_VISIBLE_DEVICES")));
  return visible;
}

State& state() {
  // Never destroyed: torch_npu's own static destructors still call in.
  static State* const instance = new State;
  return *instance;
}

void write_note(const std::string& kind, const std::string& what, const std::string& sign) {
  const auto line = kind + "\t" + std::to_string(getpid()) + "\t" + what + "\t" + sign + "\n";
  append_line(getenv("PORTER_TEST_NOTES"), line);
}

void record(const char* call, int device) {
  static const char* const named = getenv("PORTER_SIM_CALLS");
  static const auto& path = *new std::string(named ? named : "");
  if (path.empty()) return;
  const auto number = std::to_string(device < 0 ? thread_device : device);
  append_line(path.c_str(), std::to_string(getpid()) + "\t" + call + "\t" + number + "\n");
}

std::string gap(const std::string& what) {
  write_note("gap", what, wording(what));
  return wording(what);
}

std::string not_simulated(const std::string& what) {
  write_note("refused", what, wording(what));
  return wording(what);
}

aclError fail(aclError code, const std::string& message) {
  recent_error = message;
  return code;
}

aclError check_device(int device) {
  if (device >= 0 && size_t(device) < devices().size()) return ACL_SUCCESS;
  return fail(ACL_ERROR_RT_INVALID_DEVICEID, "Invalid device id " + std::to_string(device) +
                                                 ", the valid range is [0, " +
                                                 std::to_string(devices().size()) + ").");
}

aclError current_device(int* device) {
  if (thread_device < 0) thread_device = default_device;
  if (thread_device < 0) return fail(ACL_ERROR_RT_CONTEXT_NULL, "No device is set.");
  PORTER_TRY(check_device(thread_device));
  open_device(thread_device);
  *device = thread_device;
  return ACL_SUCCESS;
}

}  // namespace porter

using namespace porter;

void porter_configure(int device_count, const char* chip, size_t memory) {
  state().device_count = device_count;
  state().chip = chip;
  state().capacity = memory;
  // A forked data loader asks whether memory is pinned, whatever other threads were doing.
  const auto unlock = [] { state().mutex.unlock(); };
  pthread_atfork([] { state().mutex.lock(); }, unlock, unlock);
}

void porter_set_error(const char* message) { recent_error = message; }

aclError porter_refuse(const char* what) {
  HostRun* run = HostRun::current();
  if (run) run->is_abandoned = true;  // the CPU kernel may do without it
  // Not ACL_ERROR_RT_FEATURE_NOT_SUPPORT, on which torch_npu warns and carries on.
  return fail(ACL_ERROR_API_NOT_SUPPORT, run ? wording(what) : not_simulated(what));
}

const char* aclGetRecentErrMsg() {
  thread_local std::string returned;
  returned = std::exchange(recent_error, "");
  return returned.c_str();
}

// Each error is returned by the call that causes it, so none is ever left over.
aclError aclrtPeekAtLastError(aclrtLastErrLevel) { return ACL_SUCCESS; }
aclError aclrtGetLastError(aclrtLastErrLevel) { return ACL_SUCCESS; }
void aclAppLog(aclLogLevel, const char*, const char*, uint32_t, const char*, ...) {}

// A mark is kept only while CANN's profiler runs, and starting that is refused.
aclError aclprofMarkEx(const char*, size_t, aclrtStream) { return ACL_SUCCESS; }

aclError aclInit(const char* config_path) {
  record();
  std::string config;
  std::getline(std::ifstream(config_path ? config_path : ""), config, '\0');
  // torch_npu allows no default device but 0.
  if (config.find("\"defaultDevice\"") != std::string::npos) default_device = 0;
  return ACL_SUCCESS;
}

aclError aclFinalize() { return ACL_SUCCESS; }

aclError aclsysGetCANNVersion(aclCANNPackageName name, aclCANNPackageVersion* version) {
  *version = {};
  std::strcpy(version->version, name == ACL_PKG_NAME_DRIVER ? kDriverVersion : cann_version());
  return ACL_SUCCESS;
}

aclError aclsysGetVersionStr(char* package, char* version) {
  std::strcpy(version, strcasecmp(package, "driver") == 0 ? kDriverVersion : cann_version());
  return ACL_SUCCESS;
}

const char* aclrtGetSocName() {
  record();
  return state().chip.c_str();
}

int drvGetDevNum(uint32_t* count) {
  *count = state().device_count;
  return 0;
}

aclError aclrtGetDeviceCount(uint32_t* count) {
  record();
  *count = devices().size();
  return ACL_SUCCESS;
}

aclError aclrtSetDevice(int32_t device) {
  Lock lock(__func__, device);
  PORTER_TRY(check_device(device));
  thread_device = device;
  open_device(device);
  return ACL_SUCCESS;
}

aclError aclrtGetDevice(int32_t* device) {
  record();
  const int found = thread_device < 0 ? default_device : thread_device;
  if (found < 0) return fail(ACL_ERROR_RT_CONTEXT_NULL, "No device is set.");
  *device = found;
  return ACL_SUCCESS;
}

aclError aclrtResetDevice(int32_t device) {
  Lock lock(__func__, device);
  PORTER_TRY(check_device(device));
  devices()[device].active = false;
  if (thread_device == device) thread_device = -1;
  return ACL_SUCCESS;
}

// A device has one context, whose handle is the device's address.
aclError aclrtGetCurrentContext(aclrtContext* context) {
  Lock lock;
  int device;
  PORTER_TRY(current_device(&device));
  *context = &devices()[device];
  return ACL_SUCCESS;
}

aclError aclrtSetCurrentContext(aclrtContext context) {
  if (!context) return fail(ACL_ERROR_RT_CONTEXT_NULL, "The context is null.");
  return aclrtSetDevice(static_cast<Device*>(context) - devices().data());
}

aclError aclrtGetPrimaryCtxState(int32_t device, uint32_t*, int32_t* active) {
  Lock lock;
  PORTER_TRY(check_device(device));
  *active = devices()[device].active;
  return ACL_SUCCESS;
}

aclError aclGetDeviceCapability(uint32_t device, aclDeviceInfo info, int64_t* value) {
  record(__func__, device);
  PORTER_TRY(check_device(device));
  // Those of an Ascend 910B1, whichever chip is named.
  switch (info) {
    case ACL_DEVICE_INFO_AI_CORE_NUM: *value = 24; return ACL_SUCCESS;
    case ACL_DEVICE_INFO_VECTOR_CORE_NUM: *value = 48; return ACL_SUCCESS;
    case ACL_DEVICE_INFO_L2_SIZE: *value = 192 << 20; return ACL_SUCCESS;
    default: return porter_refuse("aclGetDeviceCapability");
  }
}

aclError aclrtGetDeviceInfo(uint32_t device, aclrtDevAttr attribute, int64_t* value) {
  record(__func__, device);
  PORTER_TRY(check_device(device));
  constexpr int kUnifiedBufferSize = 204;  // older headers have no name for it
  if (attribute == kUnifiedBufferSize) {
    *value = 192 << 10;  // that of an Ascend 910B1
    return ACL_SUCCESS;
  }
  if (attribute != ACL_DEV_ATTR_TOTAL_GLOBAL_MEM_SIZE) return porter_refuse("aclrtGetDeviceInfo");
  *value = state().capacity;
  return ACL_SUCCESS;
}

aclError aclrtDeviceGetUuid(int32_t device, aclrtUuid* uuid) {
  PORTER_TRY(check_device(device));
  std::memcpy(uuid->bytes, "porter-simulator", sizeof uuid->bytes);
  uuid->bytes[sizeof uuid->bytes - 1] = device;
  return ACL_SUCCESS;
}

aclError aclrtDeviceGetBareTgid(int32_t* pid) {
  *pid = getpid();
  return ACL_SUCCESS;
}

// All devices share the host's address space, so each can reach the others from the start.
aclError aclrtDeviceCanAccessPeer(int32_t* can_access, int32_t device, int32_t peer) {
  PORTER_TRY(check_device(device));
  PORTER_TRY(check_device(peer));
  *can_access = device != peer;
  return ACL_SUCCESS;
}

aclError aclrtDeviceEnablePeerAccess(int32_t peer, uint32_t) { return check_device(peer); }

// Settings of Ascend's own kernels, which never run here. torch_npu makes them as it starts.
aclError aclrtSetDeviceSatMode(aclrtFloatOverflowMode) { return ACL_SUCCESS; }
aclError aclrtSetOpWaitTimeout(uint32_t) { return ACL_SUCCESS; }
aclError aclrtSetOpExecuteTimeOut(uint32_t) { return ACL_SUCCESS; }
aclError aclrtSetOpExecuteTimeOutV2(uint64_t timeout, uint64_t* actual) {
  *actual = timeout;
  return ACL_SUCCESS;
}

aclError aclrtSetSysParamOpt(aclSysParamOpt option, int64_t value) {
  Lock lock;
  system_options[option] = value;
  return ACL_SUCCESS;
}

aclError aclrtCtxSetSysParamOpt(aclSysParamOpt option, int64_t value) {
  return aclrtSetSysParamOpt(option, value);
}

aclError aclrtGetSysParamOpt(aclSysParamOpt option, int64_t* value) {
  Lock lock;
  *value = system_options[option];
  return ACL_SUCCESS;
}

aclError aclSetCompileopt(aclCompileOpt option, const char* value) {
  Lock lock;
  compile_options[option] = value;
  return ACL_SUCCESS;
}

size_t aclGetCompileoptSize(aclCompileOpt option) {
  Lock lock;
  return compile_options[option].size() + 1;
}

aclError aclGetCompileopt(aclCompileOpt option, char* value, size_t length) {
  Lock lock;
  const std::string& found = compile_options[option];
  if (length <= found.size()) return fail(ACL_ERROR_INVALID_PARAM, "The buffer is too short.");
  std::strcpy(value, found.c_str());
  return ACL_SUCCESS;
}
