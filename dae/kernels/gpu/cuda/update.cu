// The weight gradient and AdaDelta in one kernel, so that the gradient never reaches memory.
//
//   g = xᵀ·Δ + decay·W                 x (B, I), Δ (B, O); W, H and S (I, O)
//   H = ρH + (1 - ρ)g²      u = g·√((S + ε) / (H + ε))      S = ρS + (1 - ρ)u²      W -= rate·u
//
// For the tensor cores, each fp32 weight is stored as two halves in two matrices. They are the
// halves of its bits plus HALF, which makes the upper one the weight rounded to bf16. The products
// read that matrix alone, and this kernel puts the exact float together again.
//
// The grid has one row of blocks more than W has tiles. That row updates the bias.

#if BF16_STATE
using State = bf16;
#else
using State = float;
#endif

constexpr unsigned HALF = 0x8000, UPPER = 0xffff0000, QUIET_NAN = 0x7fc00000;

struct AdaDelta {
    float rho, rest, epsilon, rate;  // rest = 1 - ρ, which the host rounds once, from a double

    __device__ void step(float& w, float g, float& h, float& s) const {
        h = rho * h + rest * g * g;
        float u = g * sqrtf((s + epsilon) / (h + epsilon));
        s = rho * s + rest * u * u;
        w -= rate * u;
    }
};

// Each of these quads is touched once a step. The streaming hint keeps them from pushing x and Δ,
// which many blocks read, out of the cache.
__device__ inline float4 stream_in(const float* from) { return __ldcs((const float4*)from); }
__device__ inline uint2 stream_in(const bf16* from) { return __ldcs((const uint2*)from); }

// Number i of four packed halves, as the upper half of a word.
__device__ inline unsigned half_of(uint2 packed, int i) {
    unsigned word = i < 2 ? packed.x : packed.y;
    return i % 2 ? word & UPPER : word << 16;
}

__device__ inline void stream_upper_halves(bf16* to, const unsigned (&words)[4]) {
    __stcs((uint2*)to,
           uint2{words[0] >> 16 | (words[1] & UPPER), words[2] >> 16 | (words[3] & UPPER)});
}

__device__ inline Quad unpack(uint2 packed) {
    Quad quad;
    for (int i = 0; i < 4; i++) quad[i] = __uint_as_float(half_of(packed, i));
    return quad;
}

struct UpdateWeights {
    Operand* weights;
    bf16* lower;  // null without tensor cores
    State *hs, *ss;
    Shape shape;
    float decay;
    AdaDelta solver;

    // Still packed: unpacking would make the thread wait for its loads.
    struct Inputs {
        decltype(stream_in(weights)) w;
        uint2 lower;
        decltype(stream_in(hs)) h, s;
    };

    __device__ Inputs fetch(int row, int column) const {
        size_t at = shape.at(row, column);
        return {stream_in(weights + at), TENSOR_CORES ? stream_in(lower + at) : uint2{},
                stream_in(hs + at), stream_in(ss + at)};
    }

    __device__ void finish(int row, int column, Quad g, Inputs inputs) const {
        Quad w = exact_weights(inputs), h = unpack(inputs.h), s = unpack(inputs.s);
        for (int i = 0; i < 4; i++) solver.step(w[i], g[i] + decay * w[i], h[i], s[i]);
        size_t at = shape.at(row, column);
        store_weights(at, w);
        store_state(at, h, s, w, g);
    }

#if TENSOR_CORES
    __device__ static Quad exact_weights(Inputs inputs) {
        Quad w;
        for (int i = 0; i < 4; i++)
            w[i] = __uint_as_float((half_of(inputs.w, i) | half_of(inputs.lower, i) >> 16) - HALF);
        return w;
    }

    __device__ void store_weights(size_t at, Quad w) const {
        unsigned bits[4];
        // The GPU's own NaN is 0x7fffffff, which HALF would carry into a harmless -0.
        for (int i = 0; i < 4; i++)
            bits[i] = (w[i] == w[i] ? __float_as_uint(w[i]) : QUIET_NAN) + HALF;
        stream_upper_halves(weights + at, bits);
        for (int i = 0; i < 4; i++) bits[i] <<= 16;
        stream_upper_halves(lower + at, bits);
    }
#else
    __device__ static Quad exact_weights(Inputs inputs) { return unpack(inputs.w); }

    __device__ void store_weights(size_t at, Quad w) const {
        __stcs((float4*)(weights + at), pack(w));
    }
#endif

#if BF16_STATE
    // Under a steady gradient S grows by only (1 - ρ)·ε a step, which rounding to nearest would
    // soon swallow whole. Rounding up at random, as often as the lost bits say, keeps the mean.
    // The random bits come from the data, so a resumed run draws the same ones.
    __device__ void store_state(size_t at, Quad h, Quad s, Quad w, Quad g) const {
        unsigned h_bits[4], s_bits[4];
        for (int i = 0; i < 4; i++) {
            unsigned random = scramble(__float_as_uint(w[i]) + __float_as_uint(g[i]));
            h_bits[i] = __float_as_uint(h[i]) + (random >> 16);
            s_bits[i] = __float_as_uint(s[i]) + (random & ~UPPER);
        }
        stream_upper_halves(hs + at, h_bits);
        stream_upper_halves(ss + at, s_bits);
    }
#else
    __device__ void store_state(size_t at, Quad h, Quad s, Quad, Quad) const {
        __stcs((float4*)(hs + at), pack(h));
        __stcs((float4*)(ss + at), pack(s));
    }
#endif
};

// `bias` is (3, O): the bias, its H and its S. Its gradient is the sum of Δ over the batch.
__device__ inline void update_bias(const Operand* delta, Shape shape, float* bias,
                                   AdaDelta solver) {
    int column = blockIdx.x * Update::COLUMNS + threadIdx.x;
    if (threadIdx.x >= Update::COLUMNS || column >= shape.columns) return;
    float g = 0;
#pragma unroll 16
    for (int row = 0; row < shape.rows; row++) g += widen(delta[shape.at(row, column)]);
    solver.step(bias[column], g, bias[shape.at(1, column)], bias[shape.at(2, column)]);
}

__global__ void __launch_bounds__(THREADS, 2)
update(const Operand* x, const Operand* delta, int B, int I, int O,
       Operand* weights, bf16* lower, State* h, State* s, float* bias,
       float rho, float rest, float epsilon, float decay, const float* rates, const int* step) {
    AdaDelta solver{rho, rest, epsilon, rates[*step]};
    if (blockIdx.y == gridDim.y - 1) return update_bias(delta, {B, O}, bias, solver);

    UpdateWeights operation{weights, lower, h, s, {I, O}, decay, solver};
    Drain<Update, UpdateWeights> drain(operation, {I, O});  // its loads fly during the product
    multiply<Update, true, true>({x, {B, I}}, {delta, {B, O}});
    drain.run();
}
