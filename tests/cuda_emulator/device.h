// Enough of a CUDA device to run dae/kernels/gpu/cuda on a CPU. It takes the place of ptx.cuh.
//
// Each thread of a block is a fiber. A warp runs alone until it reaches __syncthreads, which is as
// far ahead as a GPU could let it get, and blocks, warps and lanes run in ascending or descending
// order. Shared memory holds NaNs until it is written, and so does the target of an asynchronous
// copy until it is awaited. A race therefore shows as a NaN, or as a difference between the orders.
//
// Blocks that differ only in z may meet. While one waits, the others run, as many as are resident.
// What they pass to each other follows the memory model of visibility.h.

#include <math.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include <type_traits>
#include <utility>

#define __device__
#define __global__ static
#define __launch_bounds__(...)
#define __expf expf
#define __logf logf

struct Index { unsigned x, y, z; };
struct alignas(8) uint2 { unsigned x, y; };
struct alignas(8) float2 { float x, y; };
struct alignas(16) float4 { float x, y, z, w; };

static Index threadIdx, blockIdx, blockDim, gridDim;

template <class To, class From>
static inline To same_bits(From from) { return __builtin_bit_cast(To, from); }
static inline float __uint_as_float(unsigned bits) { return same_bits<float>(bits); }
static inline unsigned __float_as_uint(float number) { return same_bits<unsigned>(number); }
static inline int min(int a, int b) { return a < b ? a : b; }
template <class T> static inline T __ldcs(const T* from) { return *from; }
template <class T> static inline void __stcs(T* to, T value) { *to = value; }

#include "visibility.h"

namespace emulator {

constexpr int MAX_THREADS = 256, MAX_RESIDENT = 32;
constexpr int STACK_BYTES = 64 << 10, MAX_COPIES = 256;

enum Stop { RUNNING, SHUFFLE, LOAD_MATRICES, MMA, WAIT, BARRIER, DONE };

// See `settings` in __init__.py.
struct Settings { int descending, resident, impatient, fault; };

struct Copy { void* to; const void* from; int group; };

struct Thread {
    jmp_buf place;
    Stop stop;
    unsigned words[6];  // what it gives to an instruction of the whole warp, and then gets back
    float sums[4];
    const void* row;
    Copy copies[MAX_COPIES];
    int issued, arrived, groups, atomics;
    View view;
};

// The place of a resident block.
struct Slot {
    Thread threads[MAX_THREADS];
    int count;  // of those that have a fiber
};

static Settings settings;
static Slot slots[MAX_RESIDENT];
static int depth;  // the running block's slot. The blocks in those before it are waiting
static unsigned started;  // blocks of this launch
static Thread *threads, *self;
static char** memories;  // each slot's shared memory
static jmp_buf scheduler;
static char* shared;
static size_t shared_bytes;
static void (*kernel)(void**);
static void** arguments;

static void require(bool condition, const char* message) {
    if (condition) return;
    fprintf(stderr, "emulator: %s\n", message);
    abort();
}

static void require_shared_chunk(const void* pointer) {
    size_t offset = (const char*)pointer - shared;
    require(offset < shared_bytes && offset % 16 == 0, "not 16 aligned bytes of shared memory");
}

// swapcontext makes a system call each time, so it only starts a fiber, and longjmp resumes it.
__attribute__((noinline)) static void pause(Stop why) {
    self->stop = why;
    if (!_setjmp(self->place)) _longjmp(scheduler, 1);
}

__attribute__((noinline)) static void resume(int index) {
    self = &threads[index];
    threadIdx = {(unsigned)index, 0, 0};
    if (!_setjmp(scheduler)) _longjmp(self->place, 1);
}

static void work() {
    for (;;) {
        pause(DONE);
        kernel(arguments);
    }
}

__attribute__((noinline)) static void add_thread(Slot& slot) {
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack = {malloc(STACK_BYTES), 0, STACK_BYTES};
    makecontext(&context, work, 0);
    self = &slot.threads[slot.count++];
    if (!_setjmp(scheduler)) setcontext(&context);
}

static inline float element(const unsigned* words, int i) {
    return __uint_as_float(words[i / 2] >> (i % 2 * 16) << 16);
}

// PTX ISA, "Matrix Fragments for mma.m16n8k16 with floating point type", in its own terms.
__attribute__((optimize("O3"))) static void multiply(Thread* lanes) {
    float a[16][16], b[16][8], d[16][8] = {};
    for (int laneid = 0; laneid < 32; laneid++) {
        int groupID = laneid >> 2, threadID_in_group = laneid % 4;
        for (int i = 0; i < 8; i++) {
            int row = i < 2 || (4 <= i && i < 6) ? groupID : groupID + 8;
            int col = threadID_in_group * 2 + (i & 1) + (i < 4 ? 0 : 8);
            a[row][col] = element(lanes[laneid].words, i);
        }
        for (int i = 0; i < 4; i++) {
            int row = threadID_in_group * 2 + (i & 1) + (i < 2 ? 0 : 8);
            b[row][groupID] = element(lanes[laneid].words + 4, i);
        }
    }
    for (int m = 0; m < 16; m++)
        for (int k = 0; k < 16; k++)
            for (int n = 0; n < 8; n++) d[m][n] += a[m][k] * b[k][n];
    for (int laneid = 0; laneid < 32; laneid++)
        for (int i = 0; i < 4; i++)
            lanes[laneid].sums[i] += d[(laneid >> 2) + (i < 2 ? 0 : 8)][laneid % 4 * 2 + (i & 1)];
}

// PTX ISA, "ldmatrix": eight lanes give the rows of each matrix, and four lanes receive each row.
// The eight rows must also cover all 32 banks, which is a matter of speed alone on a GPU.
__attribute__((optimize("O3"))) static void load_matrices(Thread* lanes) {
    bool transpose = lanes[0].words[0];
    for (int matrix = 0; matrix < 4; matrix++) {
        uint16_t m[8][8];
        int banks = 0;
        for (int r = 0; r < 8; r++) {
            const void* row = lanes[8 * matrix + r].row;
            require_shared_chunk(row);
            memcpy(m[r], row, 16);
            banks |= 1 << ((uintptr_t)row / 16 % 8);
        }
        require(banks == 0xff, "ldmatrix has a bank conflict");
        for (int lane = 0; lane < 32; lane++) {
            int r = lane / 4, c = lane % 4 * 2;
            unsigned low = transpose ? m[c][r] : m[r][c];
            unsigned high = transpose ? m[c + 1][r] : m[r][c + 1];
            lanes[lane].words[matrix] = low | high << 16;
        }
    }
}

static void run_next_block();

// Make the running block the one with this index.
static void enter(Index block) {
    blockIdx = block, threads = slots[depth].threads, shared = memories[depth];
}

// Run a thread to its next stop. When it waits for other blocks, those that fit get their turn.
static void run_thread(int index) {
    for (resume(index); threads[index].stop == WAIT; resume(index)) {
        Index waiting = blockIdx;
        depth++;
        while (depth < settings.resident && started % gridDim.z) run_next_block();
        depth--;
        enter(waiting);
    }
}

// Run the lanes from `first` on until they reach a barrier or the end.
static Stop run_warp(int first, int count) {
    Thread* lanes = threads + first;
    for (;;) {
        for (int i = 0; i < count; i++)
            run_thread(first + (settings.descending ? count - 1 - i : i));
        Stop stop = lanes[0].stop;
        for (int i = 0; i < count; i++) require(lanes[i].stop == stop, "a warp's lanes diverged");
        if (stop >= BARRIER) return stop;
        require(count == 32, "an instruction needs a whole warp");
        if (stop == MMA) multiply(lanes);
        if (stop == LOAD_MATRICES) load_matrices(lanes);
        if (stop == SHUFFLE)
            for (int i = 0; i < 32; i++) lanes[i].words[2] = lanes[i ^ lanes[i].words[1]].words[0];
    }
}

static void run_next_block() {
    unsigned blocks = gridDim.x * gridDim.y * gridDim.z;
    unsigned block = settings.descending ? blocks - ++started : started++, tile = block / gridDim.z;
    enter({tile % gridDim.x, tile / gridDim.x, block % gridDim.z});

    int size = blockDim.x, warps = (size + 31) / 32, waiting;
    while (slots[depth].count < size) add_thread(slots[depth]);
    memset(shared, 0xff, shared_bytes);
    for (int i = 0; i < size; i++) {
        threads[i].issued = threads[i].arrived = threads[i].groups = threads[i].atomics = 0;
        threads[i].view = {};
    }
    do {
        waiting = 0;
        for (int i = 0; i < warps; i++) {
            int first = 32 * (settings.descending ? warps - 1 - i : i);
            int lanes = size - first < 32 ? size - first : 32;
            waiting += run_warp(first, lanes) == BARRIER;
        }
        require(waiting == 0 || waiting == warps, "some warps skipped a barrier");
        View* views[MAX_THREADS];
        for (int i = 0; i < size; i++) views[i] = &threads[i].view;
        if (waiting) barrier(views, size);
    } while (waiting);
    for (int i = 0; i < size; i++)
        require(threads[i].arrived == threads[i].issued, "a copy was never awaited");
}

// Calls a kernel with arguments as cuLaunchKernel takes them, and names their types for Python.
template <auto function>
struct Entry;

template <class... Args, void (*function)(Args...)>
struct Entry<function> {
    template <class T>
    static constexpr char code = std::is_pointer_v<T>          ? 'P'
                                 : std::is_same_v<T, float>    ? 'f'
                                 : std::is_same_v<T, int>      ? 'i'
                                 : std::is_same_v<T, unsigned> ? 'I'
                                                               : '?';
    static constexpr char signature[] = {code<Args>..., 0};

    template <size_t... i>
    static void apply(void** args, std::index_sequence<i...>) { function(*(Args*)args[i]...); }
    static void call(void** args) { apply(args, std::index_sequence_for<Args...>{}); }
};

struct Kernel { void (*call)(void**); const char* signature; };

extern "C" void launch(void (*call)(void**), void** args, Index grid, unsigned size, char** memory,
                       size_t bytes, Settings given) {
    require(size <= MAX_THREADS && given.resident <= MAX_RESIDENT, "too large to emulate");
    kernel = call, arguments = args, gridDim = grid, blockDim = {size, 1, 1};
    memories = memory, shared_bytes = bytes, settings = given;
    for (started = 0; started < grid.x * grid.y * grid.z;) run_next_block();
    complete_stores();
}

// A thread's first atomic announces it. A later one may be its last word before it gives up.
template <class T, class Change>
static T atomic(T* word, Change change) {
    if (self->atomics++) pause(WAIT);
    self->view.signal();
    return std::exchange(*word, change(*word));
}

}  // namespace emulator

static inline void __syncthreads() { emulator::pause(emulator::BARRIER); }

static inline int __ffs(int bits) { return __builtin_ffs(bits); }
static inline void __threadfence() { emulator::self->view.fence(); }
static inline void __stcg(float4* to, float4 value) { emulator::self->view.store(to, value); }
static inline float4 __ldcg(const float4* from) { return emulator::self->view.load(from); }

static unsigned long long atomicOr(unsigned long long* word, unsigned long long bits) {
    return emulator::atomic(word, [=](auto old) { return old | bits; });
}

static unsigned atomicInc(unsigned* word, unsigned limit) {
    return emulator::atomic(word, [=](auto old) { return old >= limit ? 0 : old + 1; });
}

template <class T>
static T __shfl_xor_sync(unsigned, T value, int mask) {
    using namespace emulator;
    self->words[0] = same_bits<unsigned>(value);
    self->words[1] = mask;
    pause(SHUFFLE);
    return same_bits<T>(self->words[2]);
}

// The functions of ptx.cuh.

static inline char* shared_memory() { return emulator::shared; }

static void copy_async(void* to, const void* from, bool inside) {
    using namespace emulator;
    require_shared_chunk(to);
    require((uintptr_t)from % 16 == 0, "a copy's source is not aligned");
    require(self->issued - self->arrived < MAX_COPIES, "too many copies in flight");
    memset(to, 0xff, 16);
    self->copies[self->issued++ % MAX_COPIES] = {to, inside ? from : nullptr, self->groups};
}

static unsigned long long load_relaxed(const unsigned long long* from) {
    using namespace emulator;
    if (!settings.impatient) pause(WAIT);
    self->view.observe();
    return *from;
}

static inline void commit_copies() { emulator::self->groups++; }

template <int PENDING>
static void await_copies() {
    using namespace emulator;
    for (; self->arrived < self->issued; self->arrived++) {
        Copy copy = self->copies[self->arrived % MAX_COPIES];
        if (copy.group >= self->groups - PENDING) break;
        copy.from ? memcpy(copy.to, copy.from, 16) : memset(copy.to, 0, 16);
    }
}

static inline unsigned round_pair(float lower, float upper) {
    auto nearest_even = [](float number) {
        unsigned bits = __float_as_uint(number);
        return number != number ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    };
    return nearest_even(lower) | nearest_even(upper) << 16;
}

template <bool TRANSPOSE>
static void load_matrices(unsigned (&words)[4], const void* row) {
    using namespace emulator;
    self->row = row;
    self->words[0] = TRANSPOSE;
    pause(LOAD_MATRICES);
    memcpy(words, self->words, 16);
}

static void mma(float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
    using namespace emulator;
    memcpy(self->words, a, 16);
    self->words[4] = b0, self->words[5] = b1;
    memcpy(self->sums, c, 16);
    pause(MMA);
    memcpy(c, self->sums, 16);
}
