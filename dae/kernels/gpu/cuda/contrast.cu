// `contrastive_loss` of dae/nn/losses.py in two launches, since a sample's gradient needs the
// softmax of every other. A block is one warp, and one sample i. The first P samples are paired.
//
// Between the launches lie the cosines (P, P), and for each sample the log of its softmax's
// denominator and the inverse of its length.

constexpr float SHORTEST_SQUARED = SHORTEST * SHORTEST;

// loss = log Σ exp(cos / τ) - the partner's cos / τ. A cosine is at most 1, which is the shift.
__global__ void contrastive_loss(const float* z, int P, float sharpness, float* cosines,
                                 float* log_totals, float* inverses, float* losses,
                                 const int* step, int B, int O) {
    Shape shape{B, O};
    int i = blockIdx.x, lane = threadIdx.x;
    float total = 0, partner = 0, inverse = 0;
    for (int j = lane; i < P && j < P; j += WARP) {
        float dot = 0, own = SHORTEST_SQUARED, other = SHORTEST_SQUARED;
        for (int column = 0; column < O; column += 4) {  // the padding is zero
            Quad a = load_quad(z + shape.at(i, column)), b = load_quad(z + shape.at(j, column));
            for (int k = 0; k < 4; k++) {
                dot += a[k] * b[k];
                own += a[k] * a[k];
                other += b[k] * b[k];
            }
        }
        inverse = 1 / sqrtf(own);
        float cosine = cosines[i * P + j] = dot * inverse / sqrtf(other);
        if (j != i) total += expf((cosine - 1) * sharpness);
        if (j == (i ^ 1)) partner = cosine * sharpness;
    }
    float log_total = sharpness + logf(warp_sum(total));
    partner = warp_sum(partner);
    if (lane > 0) return;
    losses[*step * B + i] = i < P ? log_total - partner : 0;
    if (i >= P) return;
    log_totals[i] = log_total;
    inverses[i] = inverse;
}

// With u = z / |z| and pull = p(j | i) + p(i | j) - 2·[j is the partner]:
// Δ = (Σ pull·u_j - u_i·Σ pull·cos)·scale / |z_i|.   Shared memory holds P floats.
__global__ void contrastive_gradient(const float* z, int P, float sharpness, const float* cosines,
                                     const float* log_totals, const float* inverses, float scale,
                                     float* delta, Operand* delta_rounded, int B, int O) {
    Shape shape{B, O};
    int i = blockIdx.x, lane = threadIdx.x, others = i < P ? P : 0;
    float* weights = (float*)shared_memory();  // of each z_j in Δ
    float along = 0;
    for (int j = lane; j < others; j += WARP) {
        float cosine = cosines[i * P + j], logit = cosine * sharpness, pull = 0;
        if (j != i) pull = expf(logit - log_totals[i]) + expf(logit - log_totals[j]);
        if (j == (i ^ 1)) pull -= 2;
        along += pull * cosine;
        weights[j] = pull * inverses[j] * inverses[i] * scale;
    }
    along = warp_sum(along);
    if (others && lane == i % WARP) weights[i] = -along * inverses[i] * inverses[i] * scale;
    __syncthreads();

    for (int column = 4 * lane; column < O; column += 4 * WARP) {
        Quad sum = {};
        for (int j = 0; j < others; j++) {
            Quad other = load_quad(z + shape.at(j, column));
            for (int k = 0; k < 4; k++) sum[k] += weights[j] * other[k];
        }
        Output{delta, delta_rounded, shape}.store(i, column, sum);
    }
}
