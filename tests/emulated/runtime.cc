// The CUDA runtime and driver, as far as CuPy uses them, for one GPU that is this CPU.
//
// Device memory is host memory, and all work is done at once. A kernel is a function in a shared
// library, called for each thread. If it synchronises, a block's threads take turns as fibers.

#include <dlfcn.h>
#include <sys/mman.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

#include "threads.h"

namespace {

constexpr int kSuccess = 0, kInvalidValue = 1, kOutOfMemory = 2;
constexpr int kHostToDevice = 1, kDeviceToHost = 2;
constexpr unsigned kMostThreads = 1024;
constexpr size_t kStackBytes = 32768, kAlignment = 512;
void* const kHandle = reinterpret_cast<void*>(8);  // of any context, stream or event

struct Kernel {
  void (*run)(void** arguments);
  bool synchronises;
  std::string name;
};

enum class State { kRunnable, kAtWarpBarrier, kAtBlockBarrier, kDone };

struct Fiber {
  void* stack_pointer;
  State state;
};

Fiber fibers[kMostThreads], *running;
void* scheduler;
const Kernel* kernel;
void** arguments;

}  // namespace

extern "C" {

Dim3 threadIdx, blockIdx, blockDim, gridDim;
char emulated_lanes[kMostThreads][16];
long emulated_terms;

// What tests count. The order is that of `Counts` in __init__.py.
struct {
  int64_t kernels, synchronisations, uploaded_bytes, downloaded_bytes, pinned_bytes;
} emulated_counts;
void (*emulated_on_launch)(const char* name, int64_t blocks, int64_t terms);

// Saves the callee-saved registers of the System V ABI, and goes on at another stack.
// swapcontext would make a system call at each switch, and a reduction has millions.
void emulated_switch(void** from, void* to);
asm(R"(
  .text
emulated_switch:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
)");

}  // extern "C"

namespace {

void yield_as(State state) {
  running->state = state;
  emulated_switch(&running->stack_pointer, scheduler);
}

void start_fiber() {
  kernel->run(arguments);
  yield_as(State::kDone);
}

void select_thread(unsigned thread) {
  threadIdx = {thread % blockDim.x, thread / blockDim.x % blockDim.y,
               thread / blockDim.x / blockDim.y};
}

void* fresh_stack(unsigned thread) {
  static char* stacks = static_cast<char*>(aligned_alloc(4096, kMostThreads * kStackBytes));
  // Staggered, so that the stacks do not all compete for one set of the cache.
  void** top = reinterpret_cast<void**>(stacks + (thread + 1) * kStackBytes - thread % 64 * 64);
  *--top = nullptr;  // the ABI's alignment, as after a call
  *--top = reinterpret_cast<void*>(start_fiber);
  return top - 6;  // the registers that `emulated_switch` pops
}

bool release(State barrier, unsigned threads) {
  bool has_any = false;
  for (unsigned thread = 0; thread < threads; thread++) {
    if (fibers[thread].state == barrier) fibers[thread].state = State::kRunnable, has_any = true;
  }
  return has_any;
}

void run_as_fibers(unsigned threads) {
  for (unsigned thread = 0; thread < threads; thread++) {
    fibers[thread] = {fresh_stack(thread), State::kRunnable};
  }
  do {
    for (unsigned thread = 0; thread < threads; thread++) {
      if ((running = &fibers[thread])->state != State::kRunnable) continue;
      select_thread(thread);
      emulated_switch(&scheduler, running->stack_pointer);
    }
  } while (release(State::kAtWarpBarrier, threads) || release(State::kAtBlockBarrier, threads));
}

// Threads and blocks run last to first, so that code which counts on their order goes wrong.
void run_block(unsigned threads) {
  if (kernel->synchronises) return run_as_fibers(threads);
  for (unsigned thread = threads; thread--;) {
    select_thread(thread);
    kernel->run(arguments);
  }
}

int allocate(void** memory, size_t bytes) {
  *memory = aligned_alloc(kAlignment, (bytes + kAlignment - 1) / kAlignment * kAlignment);
  if (!*memory) return kOutOfMemory;
  if (bytes < 1 << 20) memset(*memory, 0xA5, bytes);  // so that nothing counts on zeros
  return kSuccess;
}

template <class Value>
int answer(Value* where, Value value) {
  *where = value;
  return kSuccess;
}

}  // namespace

extern "C" {

void __syncthreads() { yield_as(State::kAtBlockBarrier); }
void emulated_warp_barrier() { yield_as(State::kAtWarpBarrier); }

// CuPy has the runtime linked in. This makes one of its functions jump to another: mov rax; jmp.
int emulated_redirect(unsigned char* function, void* replacement) {
  auto page = reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(function) & ~uintptr_t{4095});
  if (mprotect(page, 8192, PROT_READ | PROT_WRITE | PROT_EXEC)) return kInvalidValue;
  memcpy(function, "\x48\xb8", 2);
  memcpy(function + 2, &replacement, 8);
  memcpy(function + 10, "\xff\xe0", 2);
  return kSuccess;
}

// The runtime: `our_cudaX` takes the place of `cudaX`.

int our_cudaGetDevice(int* device) { return answer(device, 0); }
int our_cudaSetDevice(int device) { return device ? kInvalidValue : kSuccess; }
int our_cudaGetDeviceCount(int* count) { return answer(count, 1); }
int our_cudaDriverGetVersion(int* version) { return answer(version, 13000); }
int our_cudaRuntimeGetVersion(int* version) { return answer(version, 13000); }
int our_cudaGetLastError() { return kSuccess; }

int our_cudaDeviceGetAttribute(int* value, int attribute) {
  enum { kWarpSize = 10, kMultiprocessors = 16, kMajorVersion = 75, kMinorVersion = 76 };
  switch (attribute) {  // those of an H100
    case kWarpSize: return answer(value, 32);
    case kMultiprocessors: return answer(value, 132);
    case kMajorVersion: return answer(value, 9);
    case kMinorVersion: return answer(value, 0);
    default: return answer(value, int{kMostThreads});
  }
}

int our_cudaGetDeviceProperties(char* properties) {
  constexpr size_t kWarpSizeOffset = 308;
  strcpy(properties, "Emulated");
  return answer(reinterpret_cast<int*>(properties + kWarpSizeOffset), 32);
}

int our_cudaDeviceGetPCIBusId(char* text, int length) {
  snprintf(text, length, "0000:00:00.0");
  return kSuccess;
}

int our_cudaMalloc(void** memory, size_t bytes) { return allocate(memory, bytes); }
int our_cudaFree(void* memory) { return free(memory), kSuccess; }
int our_cudaFreeHost(void* memory) { return free(memory), kSuccess; }
int our_cudaMemGetInfo(size_t* free, size_t* total) { return answer(free, *total = 1ul << 33); }
int our_cudaPointerGetAttributes(void* attributes) { return memset(attributes, 0, 24), kSuccess; }

int our_cudaHostAlloc(void** memory, size_t bytes) {
  emulated_counts.pinned_bytes += bytes;
  return allocate(memory, bytes);
}

int our_cudaMemcpyAsync(void* target, const void* source, size_t bytes, int direction) {
  if (direction == kHostToDevice) emulated_counts.uploaded_bytes += bytes;
  if (direction == kDeviceToHost) emulated_counts.downloaded_bytes += bytes;
  return memmove(target, source, bytes), kSuccess;
}

int our_cudaMemcpy(void* target, const void* source, size_t bytes, int direction) {
  if (direction == kHostToDevice || direction == kDeviceToHost) emulated_counts.synchronisations++;
  return our_cudaMemcpyAsync(target, source, bytes, direction);
}

int our_cudaMemset(void* at, int byte, size_t bytes) { return memset(at, byte, bytes), kSuccess; }
int our_cudaMemsetAsync(void* at, int byte, size_t bytes) { return our_cudaMemset(at, byte, bytes); }

int our_cudaDeviceSynchronize() { return emulated_counts.synchronisations++, kSuccess; }
int our_cudaStreamSynchronize() { return our_cudaDeviceSynchronize(); }
int our_cudaEventSynchronize() { return our_cudaDeviceSynchronize(); }
int our_cudaStreamIsCapturing(void*, int* status) { return answer(status, 0); }
int our_cudaStreamQuery() { return kSuccess; }
int our_cudaStreamWaitEvent() { return kSuccess; }
int our_cudaEventCreateWithFlags(void** event) { return answer(event, kHandle); }
int our_cudaEventRecord() { return kSuccess; }
int our_cudaEventQuery() { return kSuccess; }
int our_cudaEventDestroy() { return kSuccess; }

// The driver. CuPy loads it as libcuda.so.1, which is this library's name.

int cuCtxGetCurrent(void** context) { return answer(context, kHandle); }
int cuGetErrorName(int, const char** name) { return answer(name, "EMULATED"); }
int cuGetErrorString(int, const char** text) { return answer(text, "see tests/emulated"); }
int cuFuncGetAttribute(int* value) { return answer(value, int{kMostThreads}); }
int cuModuleUnload() { return kSuccess; }

int cuModuleLoad(void** module, const char* path) {
  if ((*module = dlopen(path, RTLD_NOW | RTLD_LOCAL))) return kSuccess;
  fprintf(stderr, "%s\n", dlerror());
  return kInvalidValue;
}

int cuModuleGetFunction(Kernel** found, void* module, const char* name) {
  void* run = dlsym(module, ("launch_" + std::string(name)).c_str());
  bool synchronises = *static_cast<bool*>(dlsym(module, "emulated_synchronises"));
  *found = new Kernel{reinterpret_cast<void (*)(void**)>(run), synchronises, name};
  return run ? kSuccess : kInvalidValue;
}

int cuLaunchKernel(const Kernel* launched, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned /* shared */,
                   void* /* stream */, void** given) {
  kernel = launched, arguments = given;
  gridDim = {grid_x, grid_y, grid_z}, blockDim = {block_x, block_y, block_z};
  const int64_t blocks = int64_t{grid_x} * grid_y * grid_z;
  const unsigned threads = block_x * block_y * block_z;
  if (!blocks || !threads || threads > kMostThreads) return kInvalidValue;
  emulated_counts.kernels++, emulated_terms = 0;
  for (int64_t block = blocks; block--;) {
    blockIdx = {unsigned(block % grid_x), unsigned(block / grid_x % grid_y),
                unsigned(block / grid_x / grid_y)};
    run_block(threads);
  }
  if (emulated_on_launch) emulated_on_launch(kernel->name.c_str(), blocks, emulated_terms);
  return kSuccess;
}

}  // extern "C"
