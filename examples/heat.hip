// Heat spreads from a hot square through an insulated plate.
//
// Each time step solves (I + L) next = now by conjugate gradients, where L is the plate's discrete
// Laplacian, and the host checks the answer. Like many first versions of a solver, it brings every
// dot product back to the host, and a profile shows what that costs.

#include <hip/hip_runtime.h>
#include <roctracer/roctx.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int kSide = 128;
constexpr int kCells = kSide * kSide;
constexpr size_t kBytes = kCells * sizeof(double);
constexpr int kSteps = 3;
constexpr int kIterations = 20;
constexpr int kBlock = 256;
constexpr int kPartials = 16;
constexpr double kTolerance = 1e-3;

static void check(hipError_t status) {
  if (status != hipSuccess) {
    std::fprintf(stderr, "heat: %s\n", hipGetErrorString(status));
    std::exit(1);
  }
}

// A ROCTx range that lasts as long as its scope.
struct Range {
  explicit Range(const char *name) { roctxRangePush(name); }
  ~Range() { roctxRangePop(); }
};

// One cell of (I + L) u.
__host__ __device__ inline double stencil(const double *u, int x, int y) {
  const double *cell = u + y * kSide + x;
  double sum = *cell;
  if (x > 0) sum += *cell - cell[-1];
  if (x < kSide - 1) sum += *cell - cell[1];
  if (y > 0) sum += *cell - cell[-kSide];
  if (y < kSide - 1) sum += *cell - cell[kSide];
  return sum;
}

__global__ void apply_stencil(const double *in, double *out) {
  int x = blockIdx.x * blockDim.x + threadIdx.x;
  int y = blockIdx.y * blockDim.y + threadIdx.y;
  out[y * kSide + x] = stencil(in, x, y);
}

// y = a x + b y
__global__ void combine(double a, const double *x, double b, double *y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] = a * x[i] + b * y[i];
}

template <int Block>
__global__ void partial_dot(const double *a, const double *b, double *partials) {
  __shared__ double sums[Block];
  double sum = 0;
  for (int i = blockIdx.x * Block + threadIdx.x; i < kCells; i += gridDim.x * Block) {
    sum += a[i] * b[i];
  }
  sums[threadIdx.x] = sum;
  for (unsigned half = Block / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
  }
  if (threadIdx.x == 0) partials[blockIdx.x] = sums[0];
}

class Solver {
 public:
  explicit Solver(const std::vector<double> &plate) {
    Range range("set up");
    for (double **field : {&heat_, &residual_, &direction_, &image_}) {
      check(hipMalloc(field, kBytes));
    }
    check(hipMalloc(&partials_, kPartials * sizeof(double)));
    check(hipMemcpy(heat_, plate.data(), kBytes, hipMemcpyHostToDevice));
  }

  ~Solver() {
    for (double *field : {heat_, residual_, direction_, image_, partials_}) check(hipFree(field));
  }

  // Advances by one time step, and returns the new temperatures.
  std::vector<double> step() {
    Range range("time step");
    check(hipMemcpy(residual_, heat_, kBytes, hipMemcpyDeviceToDevice));
    check(hipMemcpy(direction_, heat_, kBytes, hipMemcpyDeviceToDevice));
    check(hipMemset(heat_, 0, kBytes));
    double error = dot(residual_, residual_);
    for (int i = 0; i < kIterations; i++) error = iterate(error);

    std::vector<double> plate(kCells);
    check(hipMemcpy(plate.data(), heat_, kBytes, hipMemcpyDeviceToHost));
    return plate;
  }

 private:
  // Takes the squared length of the residual, and returns the new one.
  double iterate(double error) {
    Range range("iteration");
    apply_stencil<<<dim3(kSide / 16, kSide / 16), dim3(16, 16)>>>(direction_, image_);
    double distance = error / dot(direction_, image_);
    combine<<<kCells / kBlock, kBlock>>>(distance, direction_, 1, heat_);
    combine<<<kCells / kBlock, kBlock>>>(-distance, image_, 1, residual_);
    double new_error = dot(residual_, residual_);
    combine<<<kCells / kBlock, kBlock>>>(1, residual_, new_error / error, direction_);
    return new_error;
  }

  double dot(const double *a, const double *b) {
    partial_dot<kBlock><<<kPartials, kBlock>>>(a, b, partials_);
    check(hipGetLastError());
    double partials[kPartials], sum = 0;
    check(hipMemcpy(partials, partials_, sizeof partials, hipMemcpyDeviceToHost));
    for (double partial : partials) sum += partial;
    return sum;
  }

  double *heat_, *residual_, *direction_, *image_, *partials_;
};

// How many cells of `next` do not satisfy the time step's equation.
static int wrong_cells(const std::vector<double> &now, const std::vector<double> &next) {
  Range range("check");
  int wrong = 0;
  for (int i = 0; i < kCells; i++) {
    wrong += !(std::fabs(stencil(next.data(), i % kSide, i / kSide) - now[i]) < kTolerance);
  }
  return wrong;
}

int main() {
  constexpr int kMiddle = kSide / 2;
  std::vector<double> plate(kCells);
  for (int y = kMiddle - 4; y < kMiddle + 4; y++) {
    for (int x = kMiddle - 4; x < kMiddle + 4; x++) plate[y * kSide + x] = 100;
  }

  Solver solver(plate);
  for (int step = 1; step <= kSteps; step++) {
    std::vector<double> next = solver.step();
    if (int wrong = wrong_cells(plate, next)) {
      std::fprintf(stderr, "heat: %d cells are wrong after step %d\n", wrong, step);
      return 1;
    }
    plate = next;
    std::printf("step %d: %.2f degrees in the middle\n", step, plate[kMiddle * kSide + kMiddle]);
  }
  std::puts("every cell checked: the result is right");
}
