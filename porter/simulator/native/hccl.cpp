// The stand-in for libhccl. torch_npu's own ProcessGroupHCCL calls it, and it hands each call to
// hccl_calls.py. Including CANN's header makes the compiler check every signature.

#include <atomic>
#include <cstdint>
#include <cstring>

#include <third_party/hccl/inc/hccl/hccl.h>

namespace {

using Handler = HcclResult (*)(const char* name, const uint64_t* arguments, size_t count);
std::atomic<Handler> handler{nullptr};

// Pointers, counts and enums all travel as 64-bit words.
template <class... Arguments>
HcclResult forward(const char* name, Arguments... arguments) {
  const uint64_t words[] = {(uint64_t)arguments..., 0};
  const Handler call = handler;
  return call ? call(name, words, sizeof...(arguments)) : HCCL_E_UNAVAIL;
}

// What an HcclComm points to. Python owns it; see hccl_communicator.py.
struct Handle {
  char name[COMM_NAME_MAX_LENGTH];
  bool destroyed;
};

}  // namespace

extern "C" {

void porter_bind_hccl(Handler function) { handler = function; }

// These are called by the watchdog thread and by destructors, which must not wait for the GIL.

HcclResult HcclCommDestroy(HcclComm comm) {
  if (handler) {  // unbound at exit, when the handles may be gone
    static_cast<Handle*>(comm)->destroyed = true;
  }
  return HCCL_SUCCESS;
}

HcclResult HcclGetCommAsyncError(HcclComm, HcclResult* error) {
  *error = HCCL_SUCCESS;  // work runs at once, so its errors have been returned already
  return HCCL_SUCCESS;
}

HcclResult HcclGetCommName(HcclComm comm, char* name) {
  std::strcpy(name, static_cast<Handle*>(comm)->name);
  return HCCL_SUCCESS;
}

uint32_t HcclGetCommConfigCapability() { return HCCL_COMM_CONFIG_RESERVED; }

// Its one setting asks for deterministic reductions, and they always run in rank order.
HcclResult HcclSetConfig(HcclConfig config, HcclConfigValue) {
  return config == HCCL_DETERMINISTIC ? HCCL_SUCCESS : forward(__func__);
}

// Communicators.

HcclResult HcclGetRootInfo(HcclRootInfo* root) { return forward(__func__, root->internal); }

HcclResult HcclCommInitRootInfo(uint32_t size, const HcclRootInfo* root, uint32_t rank,
                                HcclComm* comm) {
  return forward(__func__, size, root->internal, rank, "", comm);
}

HcclResult HcclCommInitRootInfoConfig(uint32_t size, const HcclRootInfo* root, uint32_t rank,
                                      const HcclCommConfig* config, HcclComm* comm) {
  return forward("HcclCommInitRootInfo", size, root->internal, rank, config->hcclCommName, comm);
}

// Collectives. The stream is dropped, since work runs at once.

HcclResult HcclAllReduce(void* in, void* out, uint64_t count, HcclDataType type, HcclReduceOp op,
                         HcclComm comm, aclrtStream) {
  return forward(__func__, comm, in, out, count, type, op);
}

HcclResult HcclReduce(void* in, void* out, uint64_t count, HcclDataType type, HcclReduceOp op,
                      uint32_t root, HcclComm comm, aclrtStream) {
  return forward(__func__, comm, in, out, count, type, op, root);
}

HcclResult HcclReduceScatter(void* in, void* out, uint64_t count, HcclDataType type,
                             HcclReduceOp op, HcclComm comm, aclrtStream) {
  return forward(__func__, comm, in, out, count, type, op);
}

HcclResult HcclReduceScatterV(void* in, const void* counts, const void* starts, void* out,
                              uint64_t count, HcclDataType type, HcclReduceOp op, HcclComm comm,
                              aclrtStream) {
  return forward(__func__, comm, in, counts, starts, out, count, type, op);
}

HcclResult HcclBroadcast(void* data, uint64_t count, HcclDataType type, uint32_t root,
                         HcclComm comm, aclrtStream) {
  return forward(__func__, comm, data, count, type, root);
}

HcclResult HcclScatter(void* in, void* out, uint64_t count, HcclDataType type, uint32_t root,
                       HcclComm comm, aclrtStream) {
  return forward(__func__, comm, in, out, count, type, root);
}

HcclResult HcclAllGather(void* in, void* out, uint64_t count, HcclDataType type, HcclComm comm,
                         aclrtStream) {
  return forward(__func__, comm, in, out, count, type);
}

HcclResult HcclAllGatherV(void* in, uint64_t count, void* out, const void* counts,
                          const void* starts, HcclDataType type, HcclComm comm, aclrtStream) {
  return forward(__func__, comm, in, count, out, counts, starts, type);
}

HcclResult HcclAlltoAll(const void* in, uint64_t in_count, HcclDataType in_type, const void* out,
                        uint64_t out_count, HcclDataType out_type, HcclComm comm, aclrtStream) {
  return forward(__func__, comm, in, in_count, in_type, out, out_count, out_type);
}

HcclResult HcclAlltoAllV(const void* in, const void* in_counts, const void* in_starts,
                         HcclDataType in_type, const void* out, const void* out_counts,
                         const void* out_starts, HcclDataType out_type, HcclComm comm,
                         aclrtStream) {
  return forward(__func__, comm, in, in_counts, in_starts, in_type, out, out_counts, out_starts,
                 out_type);
}

// Point to point.

HcclResult HcclSend(void* data, uint64_t count, HcclDataType type, uint32_t peer, HcclComm comm,
                    aclrtStream) {
  return forward(__func__, comm, data, count, type, peer);
}

HcclResult HcclRecv(void* data, uint64_t count, HcclDataType type, uint32_t peer, HcclComm comm,
                    aclrtStream) {
  return forward(__func__, comm, data, count, type, peer);
}

HcclResult HcclGroupStart() { return forward(__func__); }

HcclResult HcclGroupEnd() { return forward(__func__); }

HcclResult HcclBatchSendRecv(HcclSendRecvItem* items, uint32_t count, HcclComm comm,
                             aclrtStream stream) {
  HcclResult result = HcclGroupStart();
  for (auto* item = items; item != items + count && result == HCCL_SUCCESS; ++item) {
    const auto call = item->sendRecvType == HCCL_SEND ? HcclSend : HcclRecv;
    result = call(item->buf, item->count, item->dataType, item->remoteRank, comm, stream);
  }
  const HcclResult ended = HcclGroupEnd();
  return result == HCCL_SUCCESS ? ended : result;
}

// Not simulated: Python knows none of these names, and says so.

HcclResult HcclAlltoAllVC(const void*, const void*, HcclDataType, const void*, HcclDataType,
                          HcclComm, aclrtStream) {
  return forward(__func__);
}
HcclResult HcclCommInitAll(uint32_t, int32_t*, HcclComm*) { return forward(__func__); }
HcclResult HcclGetRootInfoScalable(HcclRootInfo*) { return forward(__func__); }
HcclResult HcclCommResume(HcclComm) { return forward(__func__); }
HcclResult HcclCommWorkingDevNicSet(HcclComm, uint32_t*, bool*, uint32_t) {
  return forward(__func__);
}
HcclResult HcclCommRegister(HcclComm, void*, uint64_t, void**, uint32_t) {
  return forward(__func__);
}
HcclResult HcclCommSetMemoryRange(HcclComm, void*, size_t, size_t, uint64_t) {
  return forward(__func__);
}

}  // extern "C"
