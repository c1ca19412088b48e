// Ascend's older operators, which are compiled when they are called. Here they compute nothing,
// but for the copy that a cast to another format can be.
#include <acl/acl_op_compiler.h>

#include "host_run.h"
#include "standin.h"

struct aclTensorDesc {
  aclDataType dtype;
  size_t rank;
  aclFormat format;
};

struct aclDataBuffer {
  void* address;
  size_t size;
};

namespace {

aclError refuse(const char* name) {
  return porter_refuse(("Ascend operator " + std::string(name)).c_str());
}

// `npu_format_cast` asks for this. Unless private formats are allowed, it keeps the plain format.
aclError cast_format(const aclTensorDesc& from, const aclDataBuffer& source,
                     const aclTensorDesc& to, const aclDataBuffer& target, aclrtStream stream) {
  if (porter::is_private(from.format) || from.format != to.format || source.size != target.size) {
    return porter_refuse("a cast to a private format");
  }
  return aclrtMemcpyAsync(target.address, target.size, source.address, source.size,
                          ACL_MEMCPY_DEVICE_TO_DEVICE, stream);
}

}  // namespace

aclError aclopCompileAndExecute(const char* name, int count, const aclTensorDesc* const inputs[],
                                const aclDataBuffer* const sources[], int,
                                const aclTensorDesc* const outputs[],
                                aclDataBuffer* const targets[], const aclopAttr*, aclopEngineType,
                                aclopCompileType, const char*, aclrtStream stream) {
  if (!porter::HostRun::current()) {
    if (std::string(name) != "Identity") return refuse(name);
    return cast_format(*inputs[0], *sources[0], *outputs[0], *targets[0], stream);
  }
  porter::OperatorCall call(name);
  for (int position = 0; position < count; ++position) {
    call.add(position, inputs[position]->dtype, inputs[position]->rank);
  }
  return call.launch();
}

// This one tells the shapes of its results, which depend on values.
aclError aclopCompileAndExecuteV2(const char* name, int, aclTensorDesc*[], aclDataBuffer*[], int,
                                  aclTensorDesc*[], aclDataBuffer*[], aclopAttr*, aclopEngineType,
                                  aclopCompileType, const char*, aclrtStream) {
  return refuse(name);
}

aclDataBuffer* aclCreateDataBuffer(void* address, size_t size) {
  return new aclDataBuffer{address, size};
}
aclError aclDestroyDataBuffer(const aclDataBuffer* buffer) { return delete buffer, ACL_SUCCESS; }

aclTensorDesc* aclCreateTensorDesc(aclDataType dtype, int rank, const int64_t*, aclFormat format) {
  return new aclTensorDesc{dtype, size_t(rank), format};
}
void aclDestroyTensorDesc(const aclTensorDesc* description) { delete description; }
void aclSetTensorDescName(aclTensorDesc*, const char*) {}
aclError aclSetTensorFormat(aclTensorDesc* description, aclFormat format) {
  description->format = format;
  return ACL_SUCCESS;
}
aclError aclSetTensorPlaceMent(aclTensorDesc*, aclMemType) { return ACL_SUCCESS; }
aclError aclSetTensorShape(aclTensorDesc*, int, const int64_t*) { return ACL_SUCCESS; }
aclDataType aclGetTensorDescType(const aclTensorDesc*) { return ACL_DT_UNDEFINED; }
aclFormat aclGetTensorDescFormat(const aclTensorDesc*) { return ACL_FORMAT_UNDEFINED; }
size_t aclGetTensorDescNumDims(const aclTensorDesc*) { return 0; }

aclopAttr* aclopCreateAttr() {
  static char placeholder;
  return reinterpret_cast<aclopAttr*>(&placeholder);
}
void aclopDestroyAttr(const aclopAttr*) {}
aclError aclopSetAttrBool(aclopAttr*, const char*, uint8_t) { return ACL_SUCCESS; }
aclError aclopSetAttrInt(aclopAttr*, const char*, int64_t) { return ACL_SUCCESS; }
aclError aclopSetAttrFloat(aclopAttr*, const char*, float) { return ACL_SUCCESS; }
aclError aclopSetAttrString(aclopAttr*, const char*, const char*) { return ACL_SUCCESS; }
aclError aclopSetAttrDataType(aclopAttr*, const char*, aclDataType) { return ACL_SUCCESS; }
aclError aclopSetAttrListBool(aclopAttr*, const char*, int, const uint8_t*) { return ACL_SUCCESS; }
aclError aclopSetAttrListInt(aclopAttr*, const char*, int, const int64_t*) { return ACL_SUCCESS; }
aclError aclopSetAttrListFloat(aclopAttr*, const char*, int, const float*) { return ACL_SUCCESS; }
aclError aclopSetAttrListListInt(aclopAttr*, const char*, int, const int*, const int64_t* const[]) {
  return ACL_SUCCESS;
}
