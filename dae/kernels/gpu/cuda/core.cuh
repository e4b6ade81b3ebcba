// The matrix core, which all three products share:  C[m][n] = Σ_k A(m, k) · B(n, k).
//
//                       A(m, k)         B(n, k)         k runs over
//   forward             x[m][k]         W[k][n]         inputs
//   input gradient      Δ[m][k]         W[n][k]         outputs
//   weight gradient     x[k][m]         Δ[k][n]         the batch
//
// An operand whose rows are numbered by k is called K_ROWS. Nothing is transposed in memory.
//
// Block (x, y, z) computes tile (y, x) of C, over the z-th share of k:
//   1. `multiply` streams slices of A and B through shared memory, STAGES - 1 of them ahead of the
//      arithmetic, and leaves the tile's sums there.
//   2. `Drain` hands the sums, a quad at a time, to whatever finishes the operation.

constexpr int WARPS_DOWN = 2, WARPS_ACROSS = 4;
static_assert(THREADS == WARPS_DOWN * WARPS_ACROSS * WARP);

constexpr int CHUNK = 16 / sizeof(Operand);  // numbers in one 16-byte copy

// source.py gives the sizes, as the host needs them too.
template <int ROWS_, int COLUMNS_, int DEPTH_, int STAGES_, int SHARED_BYTES>
struct Tile {
    static constexpr int ROWS = ROWS_, COLUMNS = COLUMNS_, DEPTH = DEPTH_, STAGES = STAGES_;
    static constexpr int WARP_ROWS = ROWS / WARPS_DOWN, WARP_COLUMNS = COLUMNS / WARPS_ACROSS;
    static constexpr int SUMS_PITCH = COLUMNS + 8;  // puts a fragment's rows in different banks
    static_assert(STAGES * (ROWS + COLUMNS) * DEPTH * sizeof(Operand) <= SHARED_BYTES);
    static_assert(ROWS * SUMS_PITCH * sizeof(float) <= SHARED_BYTES);

    // A thread's share of its warp's sums: one fragment (see `mma`) of each 16 x 8 piece.
    using Sums = float[WARP_ROWS / 16][WARP_COLUMNS / 8][4];
};

using Large = Tile<LARGE_TILE>;
using Small = Tile<SMALL_TILE>;
using Update = Tile<UPDATE_TILE>;

struct Factor {
    const Operand* numbers;
    Shape shape;  // as it lies in memory
};

// SIZE values of m (or n) by DEPTH values of k, in shared memory, oriented like their source.
template <int SIZE, int DEPTH, bool K_ROWS>
struct Slice {
    static constexpr int HEIGHT = K_ROWS ? DEPTH : SIZE, WIDTH = K_ROWS ? SIZE : DEPTH;
    static constexpr int ROWS_A_PASS = THREADS * CHUNK / WIDTH;
    static_assert(WIDTH % (8 * CHUNK) == 0 && ROWS_A_PASS % 8 == 0 && HEIGHT % ROWS_A_PASS == 0);

    Operand* numbers;

    // Rows are multiples of 128 bytes, so a column would sit in one bank. Each row therefore swaps
    // its chunks around in its own way, and a column of eight chunks covers all 32 banks.
    __device__ Operand* stored(unsigned row, unsigned column) const {
        return numbers + row * WIDTH + (column ^ (row % 8 * CHUNK));
    }

    __device__ const Operand* at(int m, int k) const {
        return K_ROWS ? stored(k, m) : stored(m, k);
    }

    // Start copying the slice whose corner is (m, k). What lies outside the matrix becomes zero.
    __device__ void request(Factor from, int m, int k) const {
        int row = threadIdx.x / (WIDTH / CHUNK), column = threadIdx.x % (WIDTH / CHUNK) * CHUNK;
        int top = (K_ROWS ? k : m) + row, left = (K_ROWS ? m : k) + column;
        size_t source = from.shape.at(top, left);
#pragma unroll
        for (int down = 0; down < HEIGHT; down += ROWS_A_PASS) {
            bool inside = from.shape.holds(top + down, left);
            Operand* to = stored(row, column) + down * WIDTH;
            copy_async(to, from.numbers + (inside ? source : 0), inside);
            source += ROWS_A_PASS * from.shape.pitch();
        }
    }

#if TENSOR_CORES
    // The 16 x 16 piece at (m, k), in the order of `mma`'s operand a.
    __device__ void fragments(unsigned (&words)[4], int m, int k) const {
        int lane = threadIdx.x % WARP, row = lane % 8;
        m += lane / 8 % 2 * 8;
        k += lane / 16 * 8;
        load_matrices<K_ROWS>(words, K_ROWS ? at(m, k + row) : at(m + row, k));
    }
#endif
};

#if TENSOR_CORES

// Add the product of two slices to the warp's sums, whose corner in the tile is (top, left).
template <class T, class A, class B>
__device__ inline void accumulate(typename T::Sums& sums, A a, B b, int top, int left) {
#pragma unroll
    for (int k = 0; k < T::DEPTH; k += 16) {
        unsigned from_a[4], from_b[T::WARP_COLUMNS / 16][4];
#pragma unroll
        for (int n = 0; n < T::WARP_COLUMNS / 16; n++) b.fragments(from_b[n], left + 16 * n, k);
#pragma unroll
        for (int m = 0; m < T::WARP_ROWS / 16; m++) {
            a.fragments(from_a, top + 16 * m, k);
#pragma unroll
            for (int n = 0; n < T::WARP_COLUMNS / 8; n++)
                mma(sums[m][n], from_a, from_b[n / 2][n % 2], from_b[n / 2][n % 2 + 2]);
        }
    }
}

#else

// The same in plain fp32. Each thread owns the sums that `mma` would give it.
template <class T, class A, class B>
__device__ inline void accumulate(typename T::Sums& sums, A a, B b, int top, int left) {
    top += threadIdx.x % WARP / 4;
    left += threadIdx.x % 4 * 2;
#pragma unroll 2
    for (int k = 0; k < T::DEPTH; k++)
#pragma unroll
        for (int m = 0; m < T::WARP_ROWS / 16; m++)
#pragma unroll
            for (int n = 0; n < T::WARP_COLUMNS / 8; n++)
#pragma unroll
                for (int j = 0; j < 4; j++)
                    sums[m][n][j] +=
                        *a.at(top + 16 * m + j / 2 * 8, k) * *b.at(left + 8 * n + j % 2, k);
}

#endif

// The sum at (row, column) of the block's tile, once `multiply` has returned.
template <class T>
__device__ inline float* tile_sum(int row, int column) {
    return (float*)shared_memory() + row * T::SUMS_PITCH + column;
}

template <class T, bool A_K_ROWS, bool B_K_ROWS>
__device__ inline void multiply(Factor a, Factor b) {
    using SliceA = Slice<T::ROWS, T::DEPTH, A_K_ROWS>;
    using SliceB = Slice<T::COLUMNS, T::DEPTH, B_K_ROWS>;
    unsigned slices = ((A_K_ROWS ? a.shape.rows : a.shape.columns) + T::DEPTH - 1) / T::DEPTH;
    int first = slices * blockIdx.z / gridDim.z;
    int count = slices * (blockIdx.z + 1) / gridDim.z - first;

    auto stage = [](unsigned i) {
        return (Operand*)shared_memory() + i % T::STAGES * (T::ROWS + T::COLUMNS) * T::DEPTH;
    };
    auto slice_a = [&](int i) { return SliceA{stage(i)}; };
    auto slice_b = [&](int i) { return SliceB{stage(i) + T::ROWS * T::DEPTH}; };
    auto request = [&](int i) {
        if (i < count) {
            slice_a(i).request(a, blockIdx.y * T::ROWS, (first + i) * T::DEPTH);
            slice_b(i).request(b, blockIdx.x * T::COLUMNS, (first + i) * T::DEPTH);
        }
        commit_copies();  // even an empty group, so that slice i is always group i
    };

    int warp = threadIdx.x / WARP;
    int top = warp / WARPS_ACROSS * T::WARP_ROWS, left = warp % WARPS_ACROSS * T::WARP_COLUMNS;
    typename T::Sums sums = {};

    for (int i = 0; i < T::STAGES - 1; i++) request(i);
#pragma unroll 1
    for (int i = 0; i < count; i++) {
        await_copies<T::STAGES - 2>();
        __syncthreads();  // slice i has arrived, and nobody still reads slice i - 1 ...
        request(i + T::STAGES - 1);  // ... whose stage this refills
        accumulate<T>(sums, slice_a(i), slice_b(i), top, left);
    }
    __syncthreads();  // the sums take the slices' place

    top += threadIdx.x % WARP / 4;
    left += threadIdx.x % 4 * 2;
#pragma unroll
    for (int m = 0; m < T::WARP_ROWS / 16; m++)
#pragma unroll
        for (int n = 0; n < T::WARP_COLUMNS / 8; n++)
#pragma unroll
            for (int j = 0; j < 4; j += 2)
                *(float2*)tile_sum<T>(top + 16 * m + 4 * j, left + 8 * n) =
                    {sums[m][n][j], sums[m][n][j + 1]};
    __syncthreads();
}

// Passes each quad of the tile that lies within `shape` to an operation with two methods:
//
//   Inputs fetch(row, column)                 load whatever else the quad needs from memory
//   void finish(row, column, sums, inputs)    compute and store
//
// A warp takes neighbouring quads, so its accesses coalesce. Each thread fetches AHEAD quads at a
// time, first on construction, so that many loads are in flight at once. It finishes them all
// before it fetches again: the loads share one scoreboard, so to wait for one is to wait for all.
template <class T, class Operation>
struct Drain {
    static constexpr int ROWS_A_PASS = THREADS * 4 / T::COLUMNS, PASSES = T::ROWS / ROWS_A_PASS;
    static constexpr int AHEAD = PASSES < 4 ? PASSES : 4;
    static_assert(PASSES % AHEAD == 0);

    const Operation& operation;
    Shape shape;
    typename Operation::Inputs inputs[AHEAD];

    __device__ Drain(const Operation& operation, Shape shape) : operation(operation), shape(shape) {
        fetch(0);
    }

    __device__ void run() {
#pragma unroll 1
        for (int pass = 0; pass < PASSES; pass += AHEAD) {
            finish(pass);
            if (pass + AHEAD < PASSES) fetch(pass + AHEAD);
        }
    }

  private:
    __device__ static Place in_tile(int pass) {
        int quad = 4 * threadIdx.x;
        return {pass * ROWS_A_PASS + quad / T::COLUMNS, quad % T::COLUMNS};
    }

    __device__ static Place in_matrix(int pass) {
        auto [row, column] = in_tile(pass);
        return {(int)blockIdx.y * T::ROWS + row, (int)blockIdx.x * T::COLUMNS + column};
    }

    // A branch around each load would keep them apart. So a quad beyond the matrix fetches the
    // nearest one within it, and `finish` ignores what came.
    __device__ void fetch(int pass) {
#pragma unroll
        for (int i = 0; i < AHEAD; i++) {
            auto [row, column] = in_matrix(pass + i);
            int last_row = shape.rows - 1, last_quad = (shape.columns - 1) & ~3;
            inputs[i] = operation.fetch(min(row, last_row), min(column, last_quad));
        }
    }

    __device__ void finish(int pass) {
#pragma unroll
        for (int i = 0; i < AHEAD; i++) {
            auto [row, column] = in_matrix(pass + i);
            Quad sums = load_quad(tile_sum<T>(in_tile(pass + i).row, in_tile(pass + i).column));
            if (shape.holds(row, column)) operation.finish(row, column, sums, inputs[i]);
        }
    }
};
