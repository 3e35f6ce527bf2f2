// The arithmetic of a linear classifier, for the host and for CUDA kernels.
#pragma once

#include <cmath>
#include <cstdint>

#ifdef __CUDACC__
#define EXAMPLE_ANYWHERE __host__ __device__
#else
#define EXAMPLE_ANYWHERE
#endif

namespace example {

// Each class has a weight for each feature, and then a bias.
struct Linear {
  int classes, features;

  EXAMPLE_ANYWHERE int64_t start(int label) const { return label * (int64_t{features} + 1); }
  EXAMPLE_ANYWHERE int64_t size() const { return start(classes); }

  EXAMPLE_ANYWHERE float Score(const float* weights, const float* image, int label) const {
    const float* own = weights + start(label);
    float sum = own[features];
#ifndef __CUDACC__
#pragma omp simd reduction(+ : sum)
#endif
    for (int i = 0; i < features; ++i) sum += own[i] * image[i];
    return sum;
  }

  EXAMPLE_ANYWHERE int Best(const float* scores) const {
    int best = 0;
    for (int c = 1; c < classes; ++c) best = scores[c] > scores[best] ? c : best;
    return best;
  }

  // Turns an image's scores into the gradient of its cross-entropy with respect to them.
  EXAMPLE_ANYWHERE void ToErrors(float* scores, int64_t label) const {
    const float highest = scores[Best(scores)];
    float sum = 0;
    for (int c = 0; c < classes; ++c) {
      scores[c] = expf(scores[c] - highest);
      sum += scores[c];
    }
    for (int c = 0; c < classes; ++c) scores[c] = scores[c] / sum - (c == label ? 1.0f : 0.0f);
  }
};

}  // namespace example
