// The kernels that make one step differ from the next, with no word from the host.
//
// A schedule of T steps lies on the device: rows and labels (T, B), rates and seeds (T,). `step`
// points at the number of the current step, and `advance` ends each one.

__global__ void advance(int* step) { ++*step; }

__device__ inline float brightness(float pixel) { return pixel; }
__device__ inline float brightness(unsigned char pixel) { return pixel / 255.0f; }

// x[b] = images[rows[step][b]], from a pool (N, I) whose rows are not padded.
template <class Pixel>
__global__ void gather(const Pixel* images, const int* rows, const int* step,
                       float* x, Operand* x_rounded, int B, int I) {
    Output out{x, x_rounded, {B, I}};
    auto [row, column] = own_quad(out.shape);
    if (row >= B) return;
    const Pixel* image = images + (size_t)rows[*step * B + row] * I;
    Quad quad;
    for (int i = 0; i < 4; i++) quad[i] = column + i < I ? brightness(image[column + i]) : 0;
    out.store(row, column, quad);
}

// y = x·scale where a hash of the position and the step's seed reaches `threshold`, else 0.
struct Dropout {
    unsigned threshold;
    float scale;
    unsigned seed;
    Output out;

    __device__ void store(int row, int column, Quad x) const {
        if (!out.values && !out.rounded) return;
        for (int i = 0; i < 4; i++) {
            unsigned counter = (unsigned)row * out.shape.columns + column + i;
            x[i] *= scramble(scramble(counter) ^ seed) >= threshold ? scale : 0;
        }
        out.store(row, column, x);
    }
};

// A product drops out its own result. This kernel is for any other matrix.
__global__ void dropout(const float* x, int B, int O, unsigned threshold, float scale,
                        const unsigned* seeds, const int* step, float* y, Operand* y_rounded) {
    Shape shape{B, O};
    auto [row, column] = own_quad(shape);
    if (row >= B) return;
    Dropout dropped{threshold, scale, seeds[*step], {y, y_rounded, shape}};
    dropped.store(row, column, load_quad(x + shape.at(row, column)));
}
