// The kernels that make one step differ from the next, with no word from the host.
//
// A schedule of T steps lies on the device: rows and labels (T, B), rates and keys (T,). `step`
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

// y = x·scale where a hash of the position and the step's key reaches `threshold`, else 0.
__global__ void dropout(const float* x, unsigned threshold, float scale, const unsigned* keys,
                        const int* step, float* y, Operand* y_rounded, int B, int O) {
    Output out{y, y_rounded, {B, O}};
    auto [row, column] = own_quad(out.shape);
    if (row >= B) return;
    Quad quad = load_quad(x + out.shape.at(row, column));
    for (int i = 0; i < 4; i++) {
        unsigned counter = (unsigned)row * O + column + i;
        quad[i] *= scramble(scramble(counter) ^ keys[*step]) >= threshold ? scale : 0;
    }
    out.store(row, column, quad);
}
