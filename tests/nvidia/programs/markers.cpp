// Every kind of NVTX marker, with no CUDA. It prints what NVTX's functions return.

#include <cstdio>
#include <nvtx3/nvToolsExt.h>
#include <string>
#include <sys/syscall.h>
#include <thread>
#include <unistd.h>

namespace {

nvtxEventAttributes_t attributes(nvtxMessageType_t type, nvtxMessageValue_t message) {
  nvtxEventAttributes_t all{};
  all.version = NVTX_VERSION, all.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
  all.messageType = type, all.message = message;
  return all;
}

nvtxEventAttributes_t narrow(const char *text) { return attributes(NVTX_MESSAGE_TYPE_ASCII, {text}); }

void nest(const char *thread) {
  nvtxNameOsThreadA(syscall(SYS_gettid), thread);
  auto inner = narrow("inner");
  int depths[] = {nvtxRangePushA("outer"), nvtxRangePushW(L"middle \u00e9"), nvtxRangePushEx(&inner),
                  usleep(20000),           nvtxRangePop(),                   nvtxRangePop(),
                  nvtxRangePop(),          nvtxRangePop() < 0};
  for (int depth : depths) printf("%d", depth);
  puts("");
}

void domains() {
  nvtxDomainHandle_t library = nvtxDomainCreateA("library");
  nvtxMessageValue_t handle;
  {
    std::string passing = "registered";
    handle.registered = nvtxDomainRegisterStringA(library, passing.c_str());
    passing.assign(passing.size(), '?');
  }
  auto registered = attributes(NVTX_MESSAGE_TYPE_REGISTERED, handle);
  auto started = narrow("started"), marked = narrow("marked");
  // Each domain nests by itself, so these two may cross.
  nvtxDomainRangePushEx(library, &registered);
  nvtxRangePushA("crossing");
  nvtxDomainRangePop(nvtxDomainCreateW(L"library"));
  nvtxRangePop();
  nvtxDomainRangeEnd(library, nvtxDomainRangeStartEx(library, &started));
  nvtxDomainMarkEx(library, &marked);
  nvtxDomainDestroy(library);
}

}  // namespace

int main() {
  nvtxRangeId_t handed_over = nvtxRangeStartA("handed over");
  nest("main");
  std::thread([=] {
    nest("worker");
    nvtxRangeEnd(handed_over);
  }).join();
  domains();
  nvtxMarkA("a,\"b\"\n");
  nvtxMarkA(nullptr);
  nvtxMarkEx(nullptr);
}
