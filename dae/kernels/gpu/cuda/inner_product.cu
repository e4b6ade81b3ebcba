// The inner product's two passes, each with its element-wise part fused in.
//
//   forward     y     = f(x·W + b)             x (B, I), W (I, O), b (O,), y (B, O)
//   backward    below = (Δ·Wᵀ)·f'(x) + add     Δ (B, O); x, add and below (B, I)
//
// A batch fills few tiles, and most multiprocessors would idle. So the host may split the sum over
// gridDim.z blocks a tile, which write `partials` (splits, B, width). A second kernel adds those
// in a fixed order and finishes: unlike atomic additions, that gives the same bits every time.

struct Forward {
    const float* bias;
    int activation;
    Output out;

    using Inputs = Quad;

    __device__ Inputs fetch(int, int column) const { return load_quad(bias + column); }

    __device__ void finish(int row, int column, Quad sums, Inputs b) const {
        for (int i = 0; i < 4; i++) sums[i] = activate(sums[i] + b[i], activation);
        out.store(row, column, sums);
    }
};

struct Backward {
    const float *x, *add;  // x is null if f is linear, and add if there is nothing to add
    int activation;
    Output out;

    struct Inputs {
        Quad x, add;
    };

    __device__ Inputs fetch(int row, int column) const {
        size_t at = out.shape.at(row, column);
        return {x ? load_quad(x + at) : Quad{}, add ? load_quad(add + at) : Quad{}};
    }

    __device__ void finish(int row, int column, Quad sums, Inputs inputs) const {
        for (int i = 0; i < 4; i++)
            sums[i] = activation_gradient(sums[i], inputs.x[i], activation) + inputs.add[i];
        out.store(row, column, sums);
    }
};

struct Partial {
    float* partials;
    Shape shape;

    struct Inputs {};

    __device__ Inputs fetch(int, int) const { return {}; }

    __device__ void finish(int row, int column, Quad sums, Inputs) const {
        *(float4*)(partials + shape.at(blockIdx.z * shape.rows + row, column)) = pack(sums);
    }
};

template <class T, class Operation>
__device__ inline void finish_or_defer(const Operation& operation, float* partials) {
    Shape shape = operation.out.shape;
    Partial partial{partials, shape};
    if (gridDim.z > 1)
        Drain<T, Partial>(partial, shape).run();
    else
        Drain<T, Operation>(operation, shape).run();
}

template <class Operation>
__device__ inline void add_partials(const Operation& operation, const float* partials, int splits) {
    Shape shape = operation.out.shape;
    auto [row, column] = own_quad(shape);
    if (!shape.holds(row, column)) return;
    auto inputs = operation.fetch(row, column);
    Quad sums = {};
#pragma unroll 8
    for (int split = 0; split < splits; split++) {
        Quad part = load_quad(partials + shape.at(split * shape.rows + row, column));
        for (int i = 0; i < 4; i++) sums[i] += part[i];
    }
    operation.finish(row, column, sums, inputs);
}

template <class T>
__global__ void __launch_bounds__(THREADS, 2)
forward(const Operand* x, const Operand* weights, int I, float* partials,
        const float* bias, int activation, float* y, Operand* y_rounded, int B, int O) {
    multiply<T, false, true>({x, {B, I}}, {weights, {I, O}});
    finish_or_defer<T>(Forward{bias, activation, {y, y_rounded, {B, O}}}, partials);
}

__global__ void forward_sum(const float* partials, int splits, const float* bias, int activation,
                            float* y, Operand* y_rounded, int B, int O) {
    add_partials(Forward{bias, activation, {y, y_rounded, {B, O}}}, partials, splits);
}

template <class T>
__global__ void __launch_bounds__(THREADS, 2)
backward(const Operand* delta, const Operand* weights, int O, float* partials,
         const float* x, const float* add, int activation,
         float* below, Operand* below_rounded, int B, int I) {
    multiply<T, false, false>({delta, {B, O}}, {weights, {I, O}});
    finish_or_defer<T>(Backward{x, add, activation, {below, below_rounded, {B, I}}}, partials);
}

__global__ void backward_sum(const float* partials, int splits, const float* x, const float* add,
                             int activation, float* below, Operand* below_rounded, int B, int I) {
    add_partials(Backward{x, add, activation, {below, below_rounded, {B, I}}}, partials, splits);
}
