// The inner product's two passes, each with its element-wise part fused in.
//
//   forward     y     = f(x·W + b)             x (B, I), W (I, O), b (O,), y (B, O)
//   backward    below = (Δ·Wᵀ)·f'(x) + add     Δ (B, O); x, add and below (B, I)
//
// Either may also write its result after dropout, to z. If it is not to, `seeds` and z are null.

struct Forward {
    const float* bias;
    int activation;
    Output out;
    Dropout dropped;

    using Inputs = Quad;

    __device__ Inputs fetch(int, int column) const { return load_quad(bias + column); }

    __device__ void finish(int row, int column, Quad sums, Inputs b) const {
        for (int i = 0; i < 4; i++) sums[i] = activate(sums[i] + b[i], activation);
        out.store(row, column, sums);
        dropped.store(row, column, sums);
    }
};

struct Backward {
    const float *x, *add;  // x is null if f is linear, and add if there is nothing to add
    int activation;
    Output out;
    Dropout dropped;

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
        dropped.store(row, column, sums);
    }
};

template <class T>
__global__ void __launch_bounds__(THREADS, 2)
forward(const Operand* x, const Operand* weights, int I, float* partials, Meeting* meetings,
        const float* bias, int activation, float* y, Operand* y_rounded, int B, int O,
        unsigned threshold, float scale, const unsigned* seeds, const int* step,
        float* z, Operand* z_rounded) {
    Shape shape{B, O};
    Dropout dropped{threshold, scale, seeds ? seeds[*step] : 0, {z, z_rounded, shape}};
    Forward operation{bias, activation, {y, y_rounded, shape}, dropped};
    multiply<T, false, true>({x, {B, I}}, {weights, {I, O}});
    finish_sums<T>(operation, shape, partials, meetings);
}

template <class T>
__global__ void __launch_bounds__(THREADS, 2)
backward(const Operand* delta, const Operand* weights, int O, float* partials, Meeting* meetings,
         const float* x, const float* add, int activation,
         float* below, Operand* below_rounded, int B, int I,
         unsigned threshold, float scale, const unsigned* seeds, const int* step,
         float* z, Operand* z_rounded) {
    Shape shape{B, I};
    Dropout dropped{threshold, scale, seeds ? seeds[*step] : 0, {z, z_rounded, shape}};
    Backward operation{x, add, activation, {below, below_rounded, shape}, dropped};
    multiply<T, false, false>({delta, {B, O}}, {weights, {I, O}});
    finish_sums<T>(operation, shape, partials, meetings);
}
