// The losses of dae/nn/losses.py, each with its gradient Δ. `scale` is the loss's weight over B.
//
// Block (b, p) takes the p-th part of sample b of the (B, O) inputs. It writes its figures to
// [step][p][b] of arrays (T, parts, B), and the host adds up the parts once the schedule has run.

// Combine the warp's values pairwise. Every lane gets the result.
template <class Value, class Combine>
__device__ inline Value across_warp(Value value, Combine combine) {
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        value = combine(value, __shfl_xor_sync(ALL_LANES, value, distance));
    return value;
}

__device__ inline float warp_sum(float value) {
    return across_warp(value, [](float a, float b) { return a + b; });
}

// Add up the block's losses, through one float of shared memory for each warp.
__device__ inline void report(float loss, float* losses, const int* step) {
    float* of_warps = (float*)shared_memory();
    loss = warp_sum(loss);
    if (threadIdx.x % WARP == 0) of_warps[threadIdx.x / WARP] = loss;
    __syncthreads();
    if (threadIdx.x >= WARP) return;
    loss = warp_sum(threadIdx.x < blockDim.x / WARP ? of_warps[threadIdx.x] : 0);
    if (threadIdx.x == 0) losses[(*step * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x] = loss;
}

// In the two losses over pixels, a thread takes one quad.
__device__ inline Place own_pixels() {
    return {(int)blockIdx.x, 4 * (int)(blockIdx.y * blockDim.x + threadIdx.x)};
}

enum Loss { CROSS_ENTROPY };

struct PixelLoss {
    float value, slope;
};

// The loss of y = σ(z) against t, and its slope in z.
// The hardware's own exp and log are good to about 4e-7 here, and halve the kernel's work.
__device__ inline PixelLoss pixel_loss(float z, float y, float t, int kind) {
    if (kind == CROSS_ENTROPY) return {fmaxf(z, 0) + __logf(1 + __expf(-fabsf(z))) - z * t, y - t};
    return {no_formula(), no_formula()};
}

// loss = Σ value,   y = σ(z),   Δ = slope·scale
__global__ void __launch_bounds__(THREADS)
reconstruction_loss(const float* logits, const float* target, float scale, float* losses,
                    const int* step, int kind, float* y, Operand* y_rounded,
                    float* delta, Operand* delta_rounded, int B, int O) {
    Shape shape{B, O};
    auto [row, column] = own_pixels();
    float loss = 0;
    if (column < O) {
        size_t at = shape.at(row, column);
        Quad z = load_quad(logits + at), t = load_quad(target + at), image, gradient;
        for (int i = 0; i < 4; i++) {
            image[i] = sigmoid(z[i]);
            PixelLoss pixel = pixel_loss(z[i], image[i], t[i], kind);
            if (column + i < O) loss += pixel.value;
            gradient[i] = pixel.slope * scale;
        }
        Output{y, y_rounded, shape}.store(row, column, image);
        Output{delta, delta_rounded, shape}.store(row, column, gradient);
    }
    report(loss, losses, step);
}

// loss = ½·Σ (y - t)²,   Δ = (y - t)·scale·y·(1 - y)
__global__ void __launch_bounds__(THREADS)
squared_error(const float* outputs, const float* target, float scale, float* losses,
              const int* step, float* delta, Operand* delta_rounded, int B, int O) {
    Shape shape{B, O};
    auto [row, column] = own_pixels();
    float loss = 0;
    if (column < O) {
        size_t at = shape.at(row, column);
        Quad y = load_quad(outputs + at), t = load_quad(target + at), gradient;
        for (int i = 0; i < 4; i++) {
            float error = y[i] - t[i];  // zero in the padding
            loss += 0.5f * error * error;
            gradient[i] = activation_gradient(error * scale, y[i], SIGMOID);
        }
        Output{delta, delta_rounded, shape}.store(row, column, gradient);
    }
    report(loss, losses, step);
}

// loss = -Σ t·log p,   Δ = (p - t)·scale,   for p = softmax(z) and the smoothed target t.
// The hit is 1 if the first largest logit is the label's. A block is one warp, and a whole sample.
__global__ void softmax_loss(const float* logits, const int* labels, float scale, float smoothing,
                             float* losses, float* hits, const int* step,
                             float* delta, Operand* delta_rounded, int B, int O) {
    Shape shape{B, O};
    int row = blockIdx.x, lane = threadIdx.x, sample = *step * B + row, label = labels[sample];
    const float* z = logits + shape.at(row, 0);

    float largest = z[0];
    for (int o = lane; o < O; o += WARP) largest = fmaxf(largest, z[o]);
    largest = across_warp(largest, [](float a, float b) { return fmaxf(a, b); });

    float total = 0;
    int first = O;
    for (int o = lane; o < O; o += WARP) {
        total += expf(z[o] - largest);
        if (z[o] == largest && o < first) first = o;
    }
    float log_total = logf(warp_sum(total));
    first = across_warp(first, [](int a, int b) { return a < b ? a : b; });

    float loss = 0;
    for (int column = 4 * lane; column < O; column += 4 * WARP) {
        Quad quad = load_quad(z + column);
        for (int i = 0; i < 4; i++) {
            float log_p = quad[i] - largest - log_total;
            float t = smoothing / O + (column + i == label ? 1 - smoothing : 0);
            if (column + i < O) loss -= t * log_p;
            quad[i] = (expf(log_p) - t) * scale;
        }
        Output{delta, delta_rounded, shape}.store(row, column, quad);
    }
    loss = warp_sum(loss);
    if (lane == 0) {
        losses[sample] = loss;
        hits[sample] = first == label;
    }
}
