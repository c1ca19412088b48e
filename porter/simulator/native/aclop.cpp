// Ascend's older operators, which are compiled when they are called. Here they compute nothing.
#include <acl/acl_op_compiler.h>

#include "host_run.h"
#include "standin.h"

struct aclTensorDesc {
  aclDataType dtype;
  size_t rank;
};

namespace {

template <class Handle>
Handle* placeholder() {
  static char byte;
  return reinterpret_cast<Handle*>(&byte);
}

aclError refuse(const char* name) {
  return porter_refuse(("Ascend operator " + std::string(name)).c_str());
}

}  // namespace

aclError aclopCompileAndExecute(const char* name, int count, const aclTensorDesc* const inputs[],
                                const aclDataBuffer* const[], int, const aclTensorDesc* const[],
                                aclDataBuffer* const[], const aclopAttr*, aclopEngineType,
                                aclopCompileType, const char*, aclrtStream) {
  if (!porter::HostRun::current()) return refuse(name);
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

aclDataBuffer* aclCreateDataBuffer(void*, size_t) { return placeholder<aclDataBuffer>(); }
aclError aclDestroyDataBuffer(const aclDataBuffer*) { return ACL_SUCCESS; }

aclTensorDesc* aclCreateTensorDesc(aclDataType dtype, int rank, const int64_t*, aclFormat) {
  return new aclTensorDesc{dtype, size_t(rank)};
}
void aclDestroyTensorDesc(const aclTensorDesc* description) { delete description; }
void aclSetTensorDescName(aclTensorDesc*, const char*) {}
aclError aclSetTensorFormat(aclTensorDesc*, aclFormat) { return ACL_SUCCESS; }
aclError aclSetTensorPlaceMent(aclTensorDesc*, aclMemType) { return ACL_SUCCESS; }
aclError aclSetTensorShape(aclTensorDesc*, int, const int64_t*) { return ACL_SUCCESS; }
aclDataType aclGetTensorDescType(const aclTensorDesc*) { return ACL_DT_UNDEFINED; }
aclFormat aclGetTensorDescFormat(const aclTensorDesc*) { return ACL_FORMAT_UNDEFINED; }
size_t aclGetTensorDescNumDims(const aclTensorDesc*) { return 0; }

aclopAttr* aclopCreateAttr() { return placeholder<aclopAttr>(); }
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
