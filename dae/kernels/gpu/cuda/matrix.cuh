// How matrices lie in memory, and the scalar formulas that several kernels share.
//
// Every matrix is row-major. Rows are padded with zeros to a multiple of ROW_ALIGNMENT numbers, so
// each starts on a cache line, and kernels move four numbers at a time whatever the width.
// Shapes use the letters of dae/nn: B samples in a batch, I inputs and O outputs of a layer.

using bf16 = unsigned short;  // the upper half of a float

#if TENSOR_CORES
using Operand = bf16;  // what matrix products read
#else
using Operand = float;
#endif

constexpr int WARP = 32;
constexpr unsigned ALL_LANES = 0xffffffff;

struct Shape {
    int rows, columns;

    __device__ int pitch() const {
        return (columns + ROW_ALIGNMENT - 1) / ROW_ALIGNMENT * ROW_ALIGNMENT;
    }
    __device__ size_t at(int row, int column) const { return (size_t)row * pitch() + column; }
    __device__ bool holds(int row, int column) const { return row < rows && column < columns; }
};

// Four neighbours in a row, the first at a multiple of 4.
struct alignas(16) Quad {
    float numbers[4];

    __device__ float& operator[](int i) { return numbers[i]; }
    __device__ float operator[](int i) const { return numbers[i]; }
};

__device__ inline Quad unpack(float4 packed) { return {{packed.x, packed.y, packed.z, packed.w}}; }
__device__ inline float4 pack(Quad quad) { return {quad[0], quad[1], quad[2], quad[3]}; }
__device__ inline Quad load_quad(const float* from) { return unpack(*(const float4*)from); }

__device__ inline float widen(float number) { return number; }
__device__ inline float widen(bf16 number) { return __uint_as_float((unsigned)number << 16); }

// For kernels with one thread a quad: the place of this thread's.
struct Place {
    int row, column;
};

__device__ inline Place own_quad(Shape shape) {
    unsigned index = blockIdx.x * blockDim.x + threadIdx.x, quads = (shape.columns + 3) / 4;
    return {(int)(index / quads), (int)(index % quads * 4)};
}

// A kernel's result: as floats, and rounded for the tensor cores. A copy that no later kernel
// reads is null, and costs nothing.
struct Output {
    float* values;
    Operand* rounded;
    Shape shape;

    __device__ void store(int row, int column, Quad quad) const {
        for (int i = 1; i < 4; i++)
            if (column + i >= shape.columns) quad[i] = 0;  // padding stays zero
        size_t at = shape.at(row, column);
        if (values) *(float4*)(values + at) = pack(quad);
#if TENSOR_CORES
        if (rounded)
            *(uint2*)(rounded + at) = {round_pair(quad[0], quad[1]), round_pair(quad[2], quad[3])};
#endif
    }
};

// The functions of the same names in dae/nn/layers.py.

enum Activation { LINEAR, SIGMOID, RELU };

__device__ inline float no_formula() { return __uint_as_float(0x7fc00000); }  // NaN

__device__ inline float sigmoid(float z) {
    float small = __expf(-fabsf(z));
    return (z >= 0 ? 1 : small) / (1 + small);
}

__device__ inline float activate(float z, int activation) {
    if (activation == SIGMOID) return sigmoid(z);
    if (activation == RELU) return z < 0 ? 0 : z;  // fmaxf would hide a NaN
    return activation == LINEAR ? z : no_formula();
}

__device__ inline float activation_gradient(float gradient, float y, int activation) {
    if (activation == SIGMOID) return gradient * y * (1 - y);
    if (activation == RELU) return gradient * (y > 0);
    return activation == LINEAR ? gradient : no_formula();
}

__device__ inline unsigned scramble(unsigned h) {
    h = (h ^ (h >> 16)) * 0x85ebca6b;
    h = (h ^ (h >> 13)) * 0xc2b2ae35;
    return h ^ (h >> 16);
}
