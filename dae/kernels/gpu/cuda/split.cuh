// A sum that is split over several blocks, and finished within the same kernel.
//
// A batch fills few tiles, and most multiprocessors would idle. So the host may give each tile
// gridDim.z <= 32 blocks, which each take a share of k and write `partials` (splits, B, width).
// Then they meet, and block z adds the partials of the tile's rows z, z + splits, and so on.
// It adds them in a fixed order: unlike atomic additions, that gives the same bits every time.
//
// CUDA does not promise that blocks run at the same time, so none may wait without end. A block
// that has waited too long leaves its rows to the last one to arrive. That costs only time.

constexpr int PATIENCE = 256;  // reads of the roll, each a round trip to the L2 cache

// One for each tile. It is all zeros between launches, so a graph can be replayed.
struct alignas(16) Meeting {
    // Bit z: block z has arrived. Bit 32 + z: it has given up. In one word, these events have one
    // order, so a block that gives up and the last to arrive agree on which came first.
    unsigned long long roll;
    unsigned departures;

    // Returns a bit for each block whose rows this one must add.
    __device__ unsigned attend() {
        unsigned own = 1u << blockIdx.z, everyone = ~0u >> (32 - gridDim.z);
        unsigned long long seen = atomicOr(&roll, own) | own;
        auto complete = [&] { return (unsigned)seen == everyone; };
        if (complete()) return own | seen >> 32;
#pragma unroll 1
        for (int i = 0; i < PATIENCE && !complete(); i++) seen = load_relaxed(&roll);
        if (!complete()) seen = atomicOr(&roll, (unsigned long long)own << 32);
        return complete() ? own : 0;
    }

    // The last to depart clears the roll, which nobody reads any more. atomicInc wraps to zero.
    __device__ void depart() {
        if (atomicInc(&departures, gridDim.z - 1) < gridDim.z - 1) return;
        __threadfence();
        roll = 0;
    }
};

// A multiprocessor's L1 cache does not follow the others' writes. The partials bypass it (`cg`).
struct Partials {
    float* numbers;
    Shape shape;

    struct Inputs {};

    __device__ Inputs fetch(int, int) const { return {}; }

    __device__ void finish(int row, int column, Quad sums, Inputs) const {
        __stcg(at(blockIdx.z, row, column), pack(sums));
    }

    // Loads go out AHEAD at a time, so that even 32 partials take only two round trips.
    __device__ Quad total(int row, int column) const {
        constexpr int AHEAD = 16;
        Quad sums = {};
#pragma unroll 1
        for (int first = 0; first < gridDim.z; first += AHEAD) {
            Quad parts[AHEAD] = {};
#pragma unroll
            for (int j = 0; j < AHEAD; j++)
                if (first + j < gridDim.z) parts[j] = unpack(__ldcg(at(first + j, row, column)));
#pragma unroll
            for (int j = 0; j < AHEAD; j++)
                for (int i = 0; i < 4; i++) sums[i] += parts[j][i];
        }
        return sums;
    }

    __device__ float4* at(int split, int row, int column) const {
        return (float4*)(numbers + shape.at(split * shape.rows + row, column));
    }
};

// One thread attends for its block. The barriers extend its fences to the other threads.
__device__ inline unsigned meet(Meeting& meeting) {
    unsigned* duties = (unsigned*)shared_memory();
    bool attends = threadIdx.x == THREADS - 1;  // the least likely to have a row to add
    __syncthreads();  // the block has written its partials ...
    if (attends) {
        __threadfence();  // ... and whoever sees it arrive will see them
        *duties = meeting.attend();
        __threadfence();  // no partial is read before its block was seen to arrive
    }
    __syncthreads();
    if (attends) meeting.depart();
    return *duties;
}

// Hand the tile's whole sums to `operation`, once `multiply` has left this block's share of them.
template <class T, class Operation>
__device__ inline void finish_sums(const Operation& operation, Shape shape, float* numbers,
                                   Meeting* meetings) {
    if (gridDim.z == 1) return Drain<T, Operation>(operation, shape).run();

    Partials partials{numbers, shape};
    Drain<T, Partials>(partials, shape).run();
    unsigned duties = meet(meetings[blockIdx.y * gridDim.x + blockIdx.x]);

    constexpr int QUADS_A_ROW = T::COLUMNS / 4, ROWS_A_PASS = THREADS / QUADS_A_ROW;
    int column = blockIdx.x * T::COLUMNS + threadIdx.x % QUADS_A_ROW * 4;
    int top = blockIdx.y * T::ROWS, splits = gridDim.z;
    for (; duties; duties &= duties - 1) {
        int z = __ffs(duties) - 1;  // the lowest bit that is left
        int row = top + z + threadIdx.x / QUADS_A_ROW * splits;
#pragma unroll 1
        for (; row < top + T::ROWS && shape.holds(row, column); row += ROWS_A_PASS * splits) {
            auto inputs = operation.fetch(row, column);
            operation.finish(row, column, partials.total(row, column), inputs);
        }
    }
}
