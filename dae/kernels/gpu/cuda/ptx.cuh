// The instructions that CUDA C has no name for, as the PTX manual defines them.
//
// This is the only file that the tests' emulator replaces with its own, so keep logic out of it.
// Below, a lane's `group` is lane / 4 and its `pair` is lane % 4.

// The block's dynamic shared memory.
__device__ inline char* shared_memory() {
    extern __shared__ __align__(128) char memory[];
    return memory;
}

__device__ inline unsigned shared_address(const void* pointer) {
    return (unsigned)__cvta_generic_to_shared(pointer);
}

// Start copying 16 bytes from global to shared memory, or writing zeros if not `inside`.
// Cards older than Ampere copy at once, through registers.
__device__ inline void copy_async(void* to, const void* from, bool inside) {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                 :: "r"(shared_address(to)), "l"(__cvta_generic_to_global(from)),
                    "r"(inside ? 16 : 0)
                 : "memory");
#else
    *(uint4*)to = inside ? *(const uint4*)from : uint4{};
#endif
}

// Close a group of this thread's copies.
__device__ inline void commit_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// Wait for all of this thread's groups but the latest PENDING.
template <int PENDING>
__device__ inline void await_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_group %0;" :: "n"(PENDING) : "memory");
#endif
}

// Read a word that other blocks change with atomic operations, afresh each time.
__device__ inline unsigned long long load_relaxed(const unsigned long long* from) {
    unsigned long long word;
    asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];"
                 : "=l"(word)
                 : "l"(__cvta_generic_to_global(from))
                 : "memory");
    return word;
}

#if TENSOR_CORES

// Two floats, rounded to nearest, as the lower and upper bf16 of a word.
__device__ inline unsigned round_pair(float lower, float upper) {
    unsigned word;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(upper), "f"(lower));
    return word;
}

// The warp loads four 8 x 8 matrices of bf16. Lane 8j + r gives the address of row r of matrix j.
// Word j then holds row `group`, column 2 * pair and the next, of matrix j or of its transpose.
template <bool TRANSPOSE>
__device__ inline void load_matrices(unsigned (&words)[4], const void* row) {
    if constexpr (TRANSPOSE)
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                     : "r"(shared_address(row))
                     : "memory");
    else
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                     : "r"(shared_address(row))
                     : "memory");
}

// The warp adds A B to C on a tensor core: (16, 16) by (16, 8), bf16 operands, fp32 sums.
//   a[j]    A's row group + 8 * (j % 2), at k = 2 * pair + 8 * (j / 2) and the next
//   b0, b1  B's column group, at k = 2 * pair and the next, and 8 further on
//   c[j]    C's row group + 8 * (j / 2), column 2 * pair + j % 2
__device__ inline void mma(float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

#endif
